#include "outputs/caches.hpp"

#include <deque>

#include "process/child.hpp"

namespace ordito::outputs {
namespace {

struct Root {
  fs::path path;
  bool only_hidden = false;  ///< Of its own entries.
  fs::path skipped{};
};

/// A new file changes its folder's time, so only such a folder's files are looked at. Links are followed in the root,
/// where people move a cache to another disk.
void search(const Root& root, std::int64_t since, std::map<fs::path, Stamp>& found) {
  std::size_t left = 50'000;
  bool is_root = true;
  for (std::deque<fs::path> queue{resolved(root.path)}; !queue.empty() && left > 0; is_root = false) {
    const fs::path folder = std::move(queue.front());
    queue.pop_front();
    if (folder == root.skipped) continue;
    const bool has_changed = stamp_of(folder).value_or(Stamp{}).changed >= since;
    for (const auto& [name, is_folder, is_link] : entries_of(folder, left)) {
      --left;
      const bool is_followed = is_root && is_link;
      if (!has_changed && !is_folder && !is_followed) continue;
      if ((is_root && root.only_hidden && !name.starts_with('.')) || name.starts_with("ordito") || is_our_own(name))
        continue;
      const fs::path path = folder / name;
      const std::optional<Stamp> stamp = has_changed ? stamp_of(path) : std::nullopt;
      const bool is_new = stamp && stamp->changed >= since;
      if (std::error_code error; is_folder || (is_followed && fs::is_directory(path, error))) {
        queue.insert(is_new ? queue.begin() : queue.end(), is_followed ? resolved(path) : path);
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
  if (!cache.empty()) search({cache}, since, found);
  if (!home.empty()) search({.path = home, .only_hidden = true, .skipped = resolved(cache)}, since, found);
  const fs::path temporary = resolved(fs::temp_directory_path());
  search({temporary}, since, found);
  if (const fs::path beside = directory.parent_path(); beside.has_relative_path() && beside != temporary)
    search({beside}, since, found);
  return found;
}

}  // namespace ordito::outputs
