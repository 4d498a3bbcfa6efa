#include "outputs/leftovers.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace ordito::outputs {
namespace {

/// Such a file that a run reads and then changes is a counter or a process id, and holds no work.
constexpr std::int64_t kTiny = 64;

bool is_byte_code(const fs::path& path) {
  return path.extension() == ".pyc" || std::any_of(path.begin(), path.end(), [](const fs::path& part) {
           return part == "__pycache__" || part == ".pytest_cache";
         });
}

std::string digest_if_readable(const fs::path& path) {
  try {
    return file_digest(path);
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

Leftovers::Leftovers(const std::map<fs::path, Stamp>& files) {
  for (const auto& [path, stamp] : files) {
    if (stamp.size == 0 || is_byte_code(path) || stamp_of(path) != stamp) continue;
    if (!fs::is_regular_file(fs::symlink_status(path))) continue;
    files_.push_back({path, stamp, stamp.size <= kTiny ? digest_if_readable(path) : "", State::unseen});
  }
  if (files_.empty()) return;
  events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (std::size_t i = 0; i < files_.size(); ++i) {
    // A file that is mapped gives no event until it is closed. Only the first event counts.
    const int watch = inotify_add_watch(events_.number(), files_[i].path.c_str(),
                                        IN_ACCESS | IN_CLOSE_NOWRITE | IN_MODIFY | IN_ONESHOT);
    if (watch < 0) files_[i].state = State::unknown;
    by_watch_[watch] = i;
  }
}

void Leftovers::look() {
  alignas(inotify_event) std::array<char, 1024 * sizeof(inotify_event)> events{};  // Those of a file have no name.
  for (ssize_t size = 0; (size = read(events_.number(), events.data(), sizeof events)) > 0;) {
    for (std::size_t i = 0; i < size / sizeof(inotify_event); ++i) {
      const auto& event = *reinterpret_cast<const inotify_event*>(&events[i * sizeof(inotify_event)]);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        for (File& file : files_) {
          if (file.state == State::unseen) file.state = State::unknown;
        }
      } else if ((event.mask & IN_IGNORED) == 0) {
        files_[by_watch_.at(event.wd)].state = (event.mask & IN_MODIFY) != 0 ? State::written : State::read;
      }
    }
  }
}

bool Leftovers::was_used(const File& file) {
  if (file.state == State::unknown) return stamp_of(file.path) == file.stamp;
  return file.state == State::read && (file.digest.empty() || file.digest == digest_if_readable(file.path));
}

std::vector<fs::path> Leftovers::used() {
  look();
  std::vector<fs::path> paths;
  for (const File& file : files_) {
    if (was_used(file)) paths.push_back(file.path);
  }
  return paths;
}

}  // namespace ordito::outputs
