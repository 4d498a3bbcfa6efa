#include "audit/pairing.hpp"

#include <optional>

#include "base/files.hpp"
#include "base/json.hpp"

namespace ordito::audit {
namespace {

/// By their spelling alone, since a baseline's folder may be gone.
bool lies_under(const fs::path& path, const fs::path& folder) {
  const fs::path inside = path.lexically_relative(folder);
  return !inside.empty() && *inside.begin() != "..";
}

/// The baseline's name for the folder that has `names` today: its own if the baseline knows that, else one that leads
/// to the same place, else the one under which it has the most of them.
std::optional<fs::path> saved_folder(const std::set<std::string>& saved, const fs::path& folder,
                                     const std::vector<fs::path>& names) {
  constexpr std::size_t kVoters = 50;
  if (std::any_of(names.begin(), names.end(),
                  [&](const fs::path& name) { return saved.contains(normal_path(folder / name)); }))
    return folder;
  std::map<std::string, std::size_t> votes;
  for (std::size_t i = 0; i < names.size(); i += 1 + names.size() / kVoters) {
    const std::string name = names[i];
    for (const std::string& path : saved) {
      if (path == name || (path.ends_with(name) && path[path.size() - name.size() - 1] == '/'))
        ++votes[normal_path(path.substr(0, path.size() - name.size()) + ".")];
    }
  }
  std::optional<fs::path> best;
  std::size_t most = 0;
  for (const auto& [candidate, count] : votes) {
    if (std::error_code ignored; fs::equivalent(candidate, folder, ignored)) return candidate;
    if (count >= most) best = count > most ? std::optional<fs::path>(candidate) : std::nullopt;
    most = std::max(most, count);
  }
  return best;
}

}  // namespace

std::string normal_path(const std::string& path) { return fs::path(valid_utf8(path)).lexically_normal(); }

Pairing pair_inputs(const std::set<std::string>& saved, const std::vector<std::string>& operands,
                    const std::vector<std::string>& paths) {
  // Files that are named one by one stand for their folder, but for what is missing.
  std::map<fs::path, std::vector<fs::path>> folders;
  std::set<fs::path> whole;
  const std::set<std::string_view> sorted(paths.begin(), paths.end());
  for (const std::string& operand : operands) {
    const fs::path path = normal_path(operand);
    if (std::error_code ignored; !fs::is_directory(operand, ignored)) {
      folders[normal_path(path.parent_path() / ".")].push_back(path.filename());
      continue;
    }
    std::vector<fs::path>& names = folders[*whole.insert(normal_path(path / ".")).first];
    const std::string start = fs::path(operand) / "";
    for (auto file = sorted.lower_bound(start); file != sorted.end() && file->starts_with(start); ++file)
      names.emplace_back(valid_utf8(std::string(file->substr(start.size()))));
  }
  Pairing pairing;
  std::set<std::string> taken;
  for (const std::string& path : paths) {
    if (saved.contains(normal_path(path))) taken.insert(pairing.saved_as[normal_path(path)] = normal_path(path));
  }
  std::vector<fs::path> audited(whole.begin(), whole.end());
  // Each search reads the whole baseline, so a long list of files from folders of their own is paired by geometry.
  constexpr std::size_t kMostSearches = 100;
  for (const auto& [folder, names] : folders) {
    if (folders.size() > kMostSearches && !whole.contains(folder)) continue;
    const std::optional<fs::path> before = saved_folder(saved, folder, names);
    if (!before) continue;
    if (whole.contains(folder)) audited.push_back(*before);
    for (const fs::path& name : names) {
      const std::string was = normal_path(*before / name);
      if (saved.contains(was) && pairing.saved_as.emplace(normal_path(folder / name), was).second) taken.insert(was);
    }
  }
  for (const std::string& path : saved) {
    const auto holds_it = [&](const fs::path& folder) { return lies_under(path, folder); };
    if (!taken.contains(path) && std::any_of(audited.begin(), audited.end(), holds_it)) pairing.missing.push_back(path);
  }
  return pairing;
}

}  // namespace ordito::audit
