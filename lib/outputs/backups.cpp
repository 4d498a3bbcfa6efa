#include "outputs/backups.hpp"

#include <unistd.h>

#include <ranges>

#include "base/error.hpp"

namespace ordito::outputs {
namespace {

void copy_with_time(const fs::path& from, const fs::path& to) {
  fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  fs::last_write_time(to, fs::last_write_time(from));
}

template <class Map>
Snapshot snapshot_of_keys(const Map& files) {
  const auto paths = std::views::keys(files);
  return Snapshot({paths.begin(), paths.end()});
}

}  // namespace

Backups::Backups(const std::vector<fs::path>& targets, const fs::path& folder) {
  constexpr std::uintmax_t kMostBytes = std::uintmax_t{1} << 30;
  std::set<std::pair<std::uintmax_t, fs::path>> files;
  const auto add = [&](const fs::path& file) {
    if (fs::is_regular_file(fs::symlink_status(file)) && access(file.c_str(), R_OK | W_OK) == 0)
      files.emplace(fs::file_size(file), file);
  };
  for (const fs::path& target : targets) {
    add(target);
    std::error_code ignored;
    for (const fs::path& inside :
         fs::recursive_directory_iterator(target, fs::directory_options::skip_permission_denied, ignored))
      add(inside);
  }
  for (std::uintmax_t bytes = 0; const auto& [size, file] : files) {
    fs::path& copy = copies_[file];
    if ((bytes += size) > kMostBytes) continue;
    fs::create_directories(folder);
    copy_with_time(file, copy = folder / std::to_string(copies_.size()));
  }
  state_ = snapshot_of_keys(copies_);
}

void Backups::restore(Taken& taken) {
  fs::path lost;
  for (const auto& [file, copy] : copies_) {
    if (state_.has(file)) continue;
    if (copy.empty()) {
      lost = file;
      continue;
    }
    if (const fs::path written = copy.parent_path() / "written"; fs::is_regular_file(file)) {
      fs::copy_file(file, written);
      taken.take(written, file.relative_path());
    }
    fs::create_directories(file.parent_path());
    copy_with_time(copy, file);
  }
  state_ = snapshot_of_keys(copies_);
  if (!lost.empty())
    fail("the command wrote {} through a link, past the 1 GiB that is copied; name that as an --output", lost.string());
}

}  // namespace ordito::outputs
