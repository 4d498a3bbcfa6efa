#include "presets/support.hpp"

#include "base/error.hpp"

namespace ordito::presets {

namespace {

fs::path place_of(const fs::path& name) {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  return fs::exists(folder / "support" / name) ? folder / "support" / name
                                               : (folder / ORDITO_SUPPORT / name).lexically_normal();
}

}  // namespace

bool has_support_file(const fs::path& name) { return fs::exists(place_of(name)); }

fs::path support_file(const fs::path& name) {
  if (!has_support_file(name)) {
    fail("{} is missing; install ordito with 'cmake --install', or copy the folder 'support' along with the program",
         place_of(name).string());
  }
  return place_of(name);
}

}  // namespace ordito::presets
