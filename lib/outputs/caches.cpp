#include "outputs/caches.hpp"

#include <dirent.h>

#include <deque>
#include <memory>

#include "process/child.hpp"

namespace ordito::outputs {
namespace {

/// A new file changes its folder's time, so only such a folder's files are looked at. Of the home only the hidden
/// entries count, and not the `cache`. Links are followed in the root, where people move a cache to another disk. Every
/// run pays for this walk, which by `fs::path` takes twice as long.
void search(const fs::path& root, std::int64_t since, std::map<fs::path, Stamp>& found,
            const std::optional<std::string>& cache = {}) {
  constexpr std::size_t kMostEntries = 50'000;
  std::size_t entries = 0;
  bool is_root = true;
  for (std::deque<std::string> queue{resolved(root)}; !queue.empty(); is_root = false) {
    const std::string folder = std::move(queue.front());
    queue.pop_front();
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(folder == cache ? nullptr : opendir(folder.c_str()), closedir);
    if (!listing) continue;
    const bool has_changed = stamp_of(folder).value_or(Stamp{}).changed >= since;
    while (const dirent* entry = readdir(listing.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (++entries > kMostEntries) return;
      if (!has_changed && entry->d_type == DT_REG) continue;
      if ((is_root && cache && !name.starts_with('.')) || name.starts_with("ordito") || is_our_own(name)) continue;
      const fs::path path = fs::path(folder) / name;
      const std::optional<Stamp> stamp = has_changed ? stamp_of(path) : std::nullopt;
      const bool is_new = stamp && stamp->changed >= since;
      std::error_code error;
      if (entry->d_type == DT_DIR ||
          (entry->d_type != DT_REG &&
           fs::is_directory(is_root ? fs::status(path, error) : fs::symlink_status(path, error)))) {
        queue.insert(is_new ? queue.begin() : queue.end(), is_root ? resolved(path) : path);
      } else if (is_new) {
        found[path] = *stamp;
      }
    }
  }
}

}  // namespace

std::map<fs::path, Stamp> new_in_caches(const fs::path& directory, std::int64_t since) {
  const fs::path home = process::environment_value("HOME");
  fs::path cache = process::environment_value("XDG_CACHE_HOME");
  if (cache.empty() && !home.empty()) cache = home / ".cache";
  std::map<fs::path, Stamp> found;
  if (!cache.empty()) search(cache, since, found);
  if (!home.empty()) search(home, since, found, resolved(cache));
  const fs::path temporary = resolved(fs::temp_directory_path());
  search(temporary, since, found);
  if (const fs::path beside = directory.parent_path(); beside.has_relative_path() && beside != temporary)
    search(beside, since, found);
  return found;
}

}  // namespace ordito::outputs
