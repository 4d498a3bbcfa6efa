#include "process/support.hpp"

#include "base/error.hpp"

namespace ordito::process {

fs::path support_file(const fs::path& name) {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  fs::path installed = (folder / ORDITO_SUPPORT / name).lexically_normal();
  if (fs::exists(folder / "support" / name)) return folder / "support" / name;
  if (!fs::exists(installed)) {
    fail("{} is missing; install ordito with 'cmake --install', or copy the folder 'support' along with the program",
         installed.string());
  }
  return installed;
}

}  // namespace ordito::process
