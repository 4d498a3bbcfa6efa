#include "outputs/caches.hpp"

#include <deque>

#include "process/child.hpp"

namespace ordito::outputs {
namespace {

/// A new file changes its folder's time, so only such a folder's files are looked at.
void search(const fs::path& root, bool only_hidden, std::int64_t since, std::map<fs::path, Stamp>& found) {
  constexpr std::size_t kMostEntries = 50'000;
  std::size_t entries = 0;
  for (std::deque<fs::path> queue{resolved(root)}; !queue.empty(); only_hidden = false) {
    const fs::path folder = std::move(queue.front());
    queue.pop_front();
    const bool has_changed = stamp_of(folder).value_or(Stamp{}).changed >= since;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (++entries > kMostEntries) return;
      const std::string name = entry->path().filename();
      if ((only_hidden && !name.starts_with('.')) || name.starts_with("ordito") || is_our_own(name)) continue;
      const std::optional<Stamp> stamp = has_changed ? stamp_of(entry->path()) : std::nullopt;
      const bool is_new = stamp && stamp->changed >= since;
      if (!entry->is_symlink(error) && entry->is_directory(error)) {
        queue.insert(is_new ? queue.begin() : queue.end(), entry->path());
      } else if (is_new) {
        found[entry->path()] = *stamp;
      }
    }
  }
}

}  // namespace

std::map<fs::path, Stamp> new_in_caches(const fs::path& directory, std::int64_t since) {
  const fs::path home = process::environment_value("HOME");
  const fs::path cache = process::environment_value("XDG_CACHE_HOME");
  std::map<fs::path, Stamp> found;
  if (!cache.empty() || !home.empty()) search(cache.empty() ? home / ".cache" : cache, false, since, found);
  if (!home.empty()) search(home, true, since, found);
  const fs::path temporary = resolved(fs::temp_directory_path());
  search(temporary, false, since, found);
  if (const fs::path beside = directory.parent_path(); beside.has_relative_path() && beside != temporary)
    search(beside, false, since, found);
  return found;
}

}  // namespace ordito::outputs
