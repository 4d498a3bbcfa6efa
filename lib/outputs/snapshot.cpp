#include "outputs/snapshot.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "outputs/folder_watch.hpp"

namespace ordito::outputs {

Snapshot::Snapshot(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    const fs::path location = location_of(path);
    marks_[location] = mark_of(location);
    if (!fs::is_directory(fs::symlink_status(location))) continue;
    for (const fs::path& inside :
         fs::recursive_directory_iterator(location, fs::directory_options::skip_permission_denied))
      marks_[inside] = mark_of(inside);
  }
  std::erase_if(marks_, [](const auto& each) { return each.second == Mark{}; });
  if (!marks_.empty()) time_ = next_file_time();
}

/// The time of the last change of status, since a program can set that of its contents back. Folders have no mark.
Snapshot::Mark Snapshot::mark_of(const fs::path& file) {
  Mark mark{};
  struct stat status {};
  for (const std::size_t followed : {0, 2}) {
    if ((followed == 0 ? lstat : stat)(file.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) break;
    mark[followed] = static_cast<std::int64_t>(status.st_ino);
    mark[followed + 1] = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
    if (!S_ISLNK(status.st_mode)) break;
  }
  return mark;
}

bool Snapshot::has(const fs::path& file) const {
  const auto found = marks_.empty() ? marks_.end() : marks_.find(location_of(file));
  return found != marks_.end() && found->second == mark_of(file);
}

void Snapshot::copy_written(const fs::path& from, const fs::path& to) const {
  std::error_code ignored;
  if (!marks_.empty() && fs::is_directory(fs::symlink_status(from))) {
    for (const fs::path& inside : fs::directory_iterator(from)) copy_written(inside, to / inside.filename());
  } else if (!has(from)) {
    copy_through_links(from, to);
  } else if (fs::is_directory(from, ignored)) {  // An old link to a folder.
    for (const fs::path& inside : files_under(from)) {
      if (mark_of(from / inside)[1] >= time_) copy_through_links(from / inside, to / inside);
    }
  }
}

void copy_through_links(const fs::path& from, const fs::path& to) {
  const auto copy = [](const fs::path& file, const fs::path& target) {
    if (is_present(target)) return;  // Two names may cover the same file.
    fs::create_directories(target.parent_path());
    std::error_code error;
    if (fs::is_regular_file(file, error)) {
      fs::copy_file(file, target, error);
    } else if (fs::is_symlink(file)) {
      fs::copy_symlink(file, target, error);
    } else {
      fail("{}: it is a pipe, socket or device, which cannot be compared", file.string());
    }
    if (error) fail("cannot copy {}: {}", file.string(), error.message());
  };
  std::error_code ignored;
  if (!fs::is_directory(from, ignored)) return copy(from, to);
  for (const fs::path& inside : files_under(from)) copy(from / inside, to / inside);
}

}  // namespace ordito::outputs
