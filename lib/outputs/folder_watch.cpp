#include "outputs/folder_watch.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <thread>

namespace ordito::outputs {

namespace {

/// As with `ordito run ... > log`.
bool is_our_stream(const fs::path& path) {
  static const std::set<fs::path> kStreams{resolved("/proc/self/fd/1"), resolved("/proc/self/fd/2")};
  return kStreams.contains(path);
}

}  // namespace

std::int64_t next_file_time() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  };
  const std::int64_t now = read(CLOCK_REALTIME);
  // The count is for a clock that libfaketime has stopped.
  for (int i = 0; i < 30 && read(CLOCK_REALTIME_COARSE) <= now; ++i)
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  return now;
}

std::vector<fs::path> paths_named(const std::vector<std::string>& command, const fs::path& directory) {
  std::set<std::string> words;
  for (const std::string& argument : command) {
    words.insert({argument, argument.substr(argument.find('=') + 1)});
    for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = argument.find_first_of(" \t\n;&|<>()'\"=,", start);
      words.insert(argument.substr(start, end - start));
    }
  }
  std::vector<fs::path> paths;
  for (const std::string& word : words) {
    // In a script these are more often division and punctuation.
    const bool has_name = word.find_first_not_of("./") != std::string::npos;
    if (has_name && is_present(directory / word)) paths.push_back(location_of(directory / word));
  }
  return paths;
}

FolderWatch::FolderWatch(const fs::path& directory, const std::vector<std::string>& command,
                         std::vector<fs::path> ignored)
    : command_(command), roots_{resolved(directory)}, ignored_(std::move(ignored)) {
  list(roots_[0], start_);
  const bool is_partial = start_.is_partial;
  for (const fs::path& path : paths_named(command, roots_[0])) {
    const std::optional<Stamp> stamp = stamp_of(path);
    std::error_code error;
    if (stamp && fs::is_regular_file(path, error)) named_[path] = *stamp;
    if (fs::is_directory(path, error) && !is_within(roots_[0], path)) list(roots_.emplace_back(resolved(path)), start_);
  }
  may_lack_some_ = is_partial || start_.is_partial;
  start_.is_partial = is_partial;
}

bool FolderWatch::covers(const fs::path& path) const {
  return std::ranges::any_of(roots_, [&](const fs::path& root) { return is_within(path, root); });
}

std::optional<Stamp> stamp_of(const fs::path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return Stamp{status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec, status.st_ino};
}

std::vector<FolderEntry> entries_of(const fs::path& folder, std::size_t most) {
  std::vector<FolderEntry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing && entries.size() < most ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct stat status {};
    status.st_mode = DTTOIF(entry->d_type);
    if (entry->d_type == DT_UNKNOWN) lstat((folder / name).c_str(), &status);  // Some file systems do not tell.
    entries.push_back({std::string(name), S_ISDIR(status.st_mode), S_ISLNK(status.st_mode)});
  }
  return entries;
}

void FolderWatch::list(const fs::path& root, Listing& listing) const {
  std::size_t left = kMostEntries + 1;
  for (std::deque<fs::path> queue{root}; !queue.empty(); queue.pop_front()) {
    const fs::path& path = queue.front();
    const auto [folder, is_new] = listing.folders.try_emplace(path, Folder{stamp_of(path), {}});
    if (!is_new) continue;
    for (const FolderEntry& entry : entries_of(path, left)) {
      listing.is_partial = --left == 0;
      if (listing.is_partial) return;
      fs::path whole = path / entry.name;
      if (entry.name == ".git" || is_our_own(entry.name) || std::ranges::count(ignored_, whole) > 0) continue;
      if (entry.is_folder) {
        queue.push_back(std::move(whole));
      } else if (const std::optional<Stamp> stamp = stamp_of(whole)) {
        folder->second.files[entry.name] = *stamp;
      }
    }
  }
}

std::vector<fs::path> FolderWatch::consumed() {
  std::set<fs::path> gone;
  for (auto& [path, folder] : start_.folders) {
    // Removing a file changes its folder's time.
    const std::optional<Stamp> now = stamp_of(path);
    if (std::exchange(folder.stamp, now) == now) continue;
    std::erase_if(folder.files, [&gone, &parent = path](const auto& file) {
      return !is_present(parent / file.first) && gone.insert(parent / file.first).second;
    });
  }
  std::erase_if(named_, [&](const auto& file) {
    const std::optional<Stamp> now = stamp_of(file.first);
    if (now && now->size >= file.second.size) return false;
    gone.insert(file.first);
    return true;
  });
  return {gone.begin(), gone.end()};
}

std::map<fs::path, Stamp> FolderWatch::written() const {
  Listing now;
  for (const fs::path& root : roots_) list(root, now);
  std::map<fs::path, Stamp> files;
  for (const auto& [path, folder] : now.folders) {
    const auto before = start_.folders.find(path);
    for (const auto& [name, stamp] : folder.files) {
      const bool was_seen = before != start_.folders.end() && before->second.files.contains(name);
      if (is_our_stream(path / name)) continue;
      // Of a folder that was listed in part, a file that was not seen need not be new.
      if (was_seen ? before->second.files.at(name) != stamp : !may_lack_some_ || stamp.changed >= started_)
        files[path / name] = stamp;
    }
  }
  for (const fs::path& path : paths_named(command_, roots_[0])) {
    const Stamp stamp = stamp_of(path).value_or(Stamp{});
    const bool is_as_it_was = named_.contains(path) && named_.at(path) == stamp;
    if (!is_as_it_was && stamp.size > 0 && stamp.changed >= started_ && !covers(path) && !is_our_stream(path) &&
        fs::is_regular_file(fs::symlink_status(path)) && std::ranges::count(ignored_, path) == 0)
      files[path] = stamp;
  }
  return files;
}

}  // namespace ordito::outputs
