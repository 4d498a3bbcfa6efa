#include "run/baseline.hpp"

#include "base/text.hpp"
#include "run/kept.hpp"

namespace ordito::run {

const std::vector<fs::path>& Baseline::kept_stores() {
  if (stores_) return *stores_;
  stores_.emplace();
  for (const Group& group : saved_.groups) {
    const fs::path view = views_.path() / std::to_string(stores_->size());
    if (find_kept(group, options_.baseline, saved_.options.diff.ignore, view)) stores_->push_back(view);
  }
  return *stores_;
}

static auto gravity(const diff::Differences& found) { return std::pair(found.status, found.kind); }

bool Baseline::has_digest_of(const Runner::Outcome& outcome) const {
  return std::ranges::any_of(saved_.groups, [&](const Group& group) { return outcome.has_digest(group.digest); });
}

std::optional<diff::Differences> Baseline::nearest(const Runner::Outcome& outcome, render::Pictures* pictures) {
  std::optional<diff::Differences> best;
  for (const fs::path& store : kept_stores()) {
    diff::Differences found = diff::compare_folders(store, outcome.store, options_.diff, pictures);
    if (!best || gravity(found) < gravity(*best)) best = std::move(found);
    if (best->status == Status::passed) break;
  }
  return best;
}

bool Baseline::passes(const Runner::Outcome& outcome) {
  if (has_digest_of(outcome)) return true;
  const std::optional<diff::Differences> best = nearest(outcome, nullptr);
  return best && best->status == Status::passed;
}

void Baseline::add(const Runner::Outcome& outcome, render::Pictures& pictures) {
  if (has_digest_of(outcome)) return;
  const std::size_t first_picture = pictures.size();
  std::optional<diff::Differences> best = nearest(outcome, &pictures);
  for (Json& picture : std::span(pictures).subspan(first_picture)) picture["baseline"] = true;
  matches_ = matches_ && best && best->status == Status::passed;
  if (!best) return;
  for (const diff::FileDifference& file : best->files) {
    if (file.details && file.status == Status::passed)
      gaps_[file.path] = std::max(gaps_[file.path], file.details->spread.absolute);
  }
  if (!worst_ || gravity(*best) > gravity(*worst_)) worst_ = std::move(best);
}

bool Baseline::is_same_as(const Result& now) const {
  const bool only_drifts = saved_.groups.size() > 1 && now.groups.size() > 1 && saved_.named_files == now.named_files;
  return matches_ && (!worst_ || only_drifts) && render::members_of(saved_.options) == render::members_of(now.options);
}

bool Baseline::keeps_files_in(const fs::path& folder) const {
  return !folder.empty() && std::ranges::any_of(saved_.groups, [&](const Group& group) {
    const std::optional<fs::path> found =
        find_kept(group, options_.baseline, saved_.options.diff.ignore, views_.path() / "found");
    return group.kept && resolved(found.value_or(*group.kept).parent_path()) == resolved(folder);
  });
}

std::vector<std::string> Baseline::changed_inputs(const Result& now) const {
  std::vector<std::string> names;
  for (const auto& [name, digest] : now.named_files) {
    if (saved_.named_files.contains(name) && saved_.named_files.at(name) != digest) names.push_back(name);
  }
  return names;
}

std::set<std::string> Baseline::digests() const {
  std::set<std::string> all;
  for (const auto& [name, digest] : saved_.outputs) all.insert(digest);
  return all;
}

std::string Baseline::result_change(const Result& now) const {
  constexpr std::size_t kMostNames = 10;
  std::map<std::string, std::string> files(now.outputs.begin(), now.outputs.end());
  std::vector<std::string> names;
  for (const auto& [name, digest] : saved_.outputs) {
    if (files[name] != digest) names.push_back(name);
    files.erase(name);
  }
  for (const auto& [name, digest] : files) names.push_back(name);
  names.resize(std::min(names.size(), kMostNames));
  std::string change =
      names.empty() ? "a later run wrote what no saved run did" : "other bytes in " + joined(names, ", ");
  if (worst_) return change;
  const std::optional<std::string> kept = saved_.groups.empty() ? std::nullopt : saved_.groups[0].kept;
  return change + "; only digests were compared, since " +
         (kept ? *kept + " is gone or no longer holds the saved files" : "the baseline was saved without --keep");
}

/// A tolerance that is far wider than the drift lets a small, real change through.
std::vector<std::string> Baseline::notes_on_spread() const {
  constexpr double kFar = 10;
  constexpr std::size_t kMostNotes = 10;
  std::map<std::string, double> spreads;
  for (const Group& group : saved_.groups) {
    for (const diff::FileDifference& file : group.files) {
      if (file.details) spreads[file.path] = std::max(spreads[file.path], file.details->spread.absolute);
    }
  }
  std::vector<std::string> notes;
  for (const auto& [path, gap] : gaps_) {
    if (gap <= kFar * spreads[path] || notes.size() == kMostNotes) continue;
    notes.push_back(
        fmt::format("{} is allowed, but lies far outside the spread of the baseline's own {} runs: it differs by "
                    "{:.3g}, and they {}",
                    path, saved_.options.runs, gap,
                    spreads[path] > 0 ? fmt::format("by {:.3g}", spreads[path]) : "had the same numbers"));
  }
  return notes;
}

std::vector<std::string> Baseline::changed_options(const Options& now) const {
  std::vector<std::string> changes;
  note_change(changes, "command", saved_.options.command, now.command);
  note_change(changes, "output", saved_.options.outputs, now.outputs);
  note_change(changes, "prepare", saved_.options.prepare, now.prepare);
  note_change(changes, "no_stdout", saved_.options.no_stdout, now.no_stdout);
  note_change(changes, "preset", presets::list_of(saved_.options.presets), presets::list_of(now.presets));
  note_change(changes, "seed", saved_.options.seed, now.seed);
  note_change(changes, "cpus", saved_.options.cpus, now.cpus);
  note_change(changes, "regions", saved_.options.regions, now.regions);
  note_change(changes, "alone", saved_.options.alone, now.alone);
  note_change(changes, "only", saved_.options.only, now.only);
  return changes;
}

BaselineCheck Baseline::conclude(const Result& now) const {
  BaselineCheck check;
  check.matches = matches_;
  if (worst_) std::tie(check.kind, check.files) = std::pair(worst_->kind, worst_->files);
  if (saved_.options.runs > 1) check.notes = notes_on_spread();
  if (const std::vector<std::string> inputs = changed_inputs(now); !inputs.empty())
    check.changed.emplace_back("input",
                               render::some_of(inputs) + (inputs.size() == 1 ? " has changed" : " have changed"));
  const std::vector<std::string> changes = changed_options(now.options);
  if (!changes.empty()) check.changed.emplace_back("options", "the options changed: " + joined(changes, "; "));
  if (const std::string change = hardware::change_between(saved_.devices, now.devices); !change.empty())
    check.changed.emplace_back("hardware", change);
  if (!check.matches) check.changed.emplace_back("result", "the result changed: " + result_change(now));
  return check;
}

}  // namespace ordito::run
