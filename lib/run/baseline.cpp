#include "base/text.hpp"
#include "run/run.hpp"

namespace ordito::run {
namespace {

std::string result_change(const Result& saved, const Result& now) {
  constexpr std::size_t kMostNames = 10;
  std::map<std::string, std::string> files(now.outputs.begin(), now.outputs.end());
  std::vector<std::string> names;
  for (const auto& [name, digest] : saved.outputs) {
    if (files[name] != digest) names.push_back(name);
    files.erase(name);
  }
  for (const auto& [name, digest] : files) names.push_back(name);
  names.resize(std::min(names.size(), kMostNames));
  return names.empty() ? "a later run wrote what no saved run did" : "other bytes in " + joined(names, ", ");
}

}  // namespace

BaselineCheck against_baseline(const Result& saved, const Result& now) {
  std::set<std::string> known;
  for (const Group& group : saved.groups) known.insert(group.digest);
  BaselineCheck check;
  check.matches = std::all_of(now.groups.begin(), now.groups.end(), [&](const Group& group) {
    return known.contains(group.digest) || known.contains(group.lossy_digest);
  });
  std::vector<std::string> changes;
  note_change(changes, "command", saved.options.command, now.options.command);
  note_change(changes, "output", saved.options.outputs, now.options.outputs);
  note_change(changes, "no_stdout", saved.options.no_stdout, now.options.no_stdout);
  note_change(changes, "preset", saved.options.preset, now.options.preset);
  note_change(changes, "seed", saved.options.seed, now.options.seed);
  if (!changes.empty()) check.changed.emplace_back("options", "the options changed: " + joined(changes, "; "));
  if (const std::string change = hardware::change_between(saved.devices, now.devices); !change.empty())
    check.changed.emplace_back("hardware", change);
  if (!check.matches) check.changed.emplace_back("result", "the result changed: " + result_change(saved, now));
  return check;
}

}  // namespace ordito::run
