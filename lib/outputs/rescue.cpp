#include "outputs/rescue.hpp"

#include <unistd.h>

namespace ordito::outputs {

fs::path Rescue::take(const fs::path& path, const fs::path& name) {
  if (folder_.empty()) {
    const bool writable = access(parent_.c_str(), W_OK) == 0;
    folder_ = make_unique_folder((writable ? parent_ : resolved(fs::temp_directory_path())) / "ordito-kept-");
  }
  fs::path target = folder_ / name;
  for (int copy = 2; is_present(target); ++copy) target = folder_ / std::to_string(copy) / name;
  move_path(path, target);
  return target;
}

void move_path(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  std::error_code error;
  fs::rename(from, to, error);
  if (!error) return;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::remove_all(from);
}

}  // namespace ordito::outputs
