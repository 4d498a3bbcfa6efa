#include "base/project.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.hpp"

namespace ordito {
namespace {

std::mutex mutex;
std::set<fs::path> named_folders;
fs::path confinement;

bool is_too_wide(const fs::path& folder) {
  const char* home = std::getenv("HOME");
  return !folder.has_relative_path() || folder == resolved(fs::temp_directory_path()) ||
         (home != nullptr && *home != '\0' && is_within(home, folder));
}

/// Git's own folder has the credentials of a checkout. git-annex keeps users' files in it.
bool lies_in(const fs::path& path, const fs::path& project) {
  const fs::path inside = resolved(path).lexically_relative(project);
  const auto git = std::find(inside.begin(), inside.end(), ".git");
  const bool is_gits = git != inside.end() && (std::next(git) == inside.end() || *std::next(git) != "annex");
  return is_within(path, project) && !is_gits;
}

bool is_in_named_folder_of(const fs::path& file, const fs::path& target) {
  const std::scoped_lock lock(mutex);
  for (fs::path folder = file.parent_path();; folder = folder.parent_path()) {
    if (named_folders.contains(folder) && lies_in(target, folder)) return true;
    if (!folder.has_relative_path()) return false;
  }
}

}  // namespace

fs::path project_of(const fs::path& file) {
  fs::path own = location_of(file).parent_path();
  for (fs::path folder = own; !is_too_wide(folder); folder = folder.parent_path()) {
    if (is_present(folder / ".git")) return folder;
  }
  fs::path working = resolved(".");
  return is_within(own, working) && !is_too_wide(working) ? working : own;
}

void note_named_folder(const fs::path& folder) {
  if (folder.empty()) return;
  const std::scoped_lock lock(mutex);
  named_folders.insert(resolved(folder));
}

bool may_refer_to(const fs::path& file, const fs::path& target) {
  // Stores of datasets link each of their files to one folder elsewhere.
  return std::ranges::any_of(std::array{location_of(file), resolved(file)}, [&](const fs::path& place) {
    return lies_in(target, place.parent_path()) || lies_in(target, project_of(place)) ||
           is_in_named_folder_of(place, target);
  });
}

void confine_to(const fs::path& project) { confinement = resolved(project); }

void check_confinement(const fs::path& path) {
  if (!confinement.empty() && !lies_in(path, confinement))
    fail("it lies outside the project {}; give --allow-run if you trust the page", confinement.string());
}

}  // namespace ordito
