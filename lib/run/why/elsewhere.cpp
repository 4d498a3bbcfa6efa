// Lists how this machine differs from a baseline's, and runs the command under that one's conditions.
#include "base/text.hpp"
#include "presets/settings.hpp"
#include "process/interrupt.hpp"
#include "run/variation.hpp"
#include "run/why/trials.hpp"
#include "run/why/why.hpp"

namespace ordito::run {
namespace {

using presets::Preset;
using render::Row;
using Texts = std::map<std::string, std::string>;

struct Difference {
  Preset preset;  ///< That makes it the same everywhere.
  std::string text;
  process::Conditions conditions;  ///< The baseline's.
};

/// For the names that both have, or with `otherwise` for all.
std::string changes_between(const Texts& was, const Texts& now, const char* otherwise) {
  Row changes;
  Texts all = was;
  all.insert(now.begin(), now.end());
  for (const auto& [name, ignored] : all) {
    if (otherwise == nullptr && (!was.contains(name) || !now.contains(name))) continue;
    const std::string before = was.contains(name) ? was.at(name) : otherwise;
    const std::string after = now.contains(name) ? now.at(name) : otherwise;
    if (before != after) changes.push_back(fmt::format("{} was {}, and is {}", name, before, after));
  }
  changes.resize(std::min<std::size_t>(changes.size(), 10));
  return joined(changes, "; ");
}

std::string features_between(const Machine& was, const Machine& now) {
  Row lost;
  Row gained;
  for (const std::string& name : was.cpu_features) {
    if (std::ranges::count(now.cpu_features, name) == 0) lost.push_back(name);
  }
  for (const std::string& name : now.cpu_features) {
    if (std::ranges::count(was.cpu_features, name) == 0) gained.push_back(name);
  }
  Row parts;
  if (!lost.empty()) parts.push_back("only the baseline's CPU has " + render::some_of(lost));
  if (!gained.empty()) parts.push_back("only this CPU has " + render::some_of(gained));
  return joined(parts, "; ");
}

/// A baseline is a file from elsewhere, so it gets to set only the variables that `now` would have recorded.
std::vector<Difference> differences_between(const Machine& was, const Machine& now) {
  std::vector<Difference> found;
  std::string threads = changes_between(was.threads, now.threads, "unset");
  if (was.cpus != now.cpus)
    threads = fmt::format("the CPUs were {}, and are {}{}", was.cpus, now.cpus, threads.empty() ? "" : "; " + threads);
  if (!threads.empty()) {
    const std::size_t cpus = std::clamp<std::size_t>(was.cpus, 1, 1024);
    process::Conditions conditions = presets::conditions_of({{Preset::threads}, {}, cpus});
    for (auto& [name, count] : conditions.environment) {
      if (name.ends_with("_NUM_THREADS") && was.threads.contains(name)) count = was.threads.at(name);
    }
    found.push_back({Preset::threads, threads, conditions});
  }
  if (was.timezone != now.timezone) {
    found.push_back({Preset::timezone, fmt::format("the time zone was {}, and is {}", was.timezone, now.timezone),
                     presets::in_zone(was.timezone)});
  }
  if (was.locale != now.locale) {
    process::Conditions conditions{{{"LC_ALL", ""}}};
    for (const auto& [category, name] : now.locale)
      conditions.environment[category] = was.locale.contains(category) ? was.locale.at(category) : name;
    found.push_back({Preset::locale, changes_between(was.locale, now.locale, "C"), conditions});
  }
  if (const std::string features = features_between(was, now); !features.empty()) {
    const auto is_new = [&](const char* name) {
      return cpu_features().contains(name) && std::ranges::count(was.cpu_features, name) == 0;
    };
    process::Conditions conditions;
    if (is_new("avx512f")) conditions = presets::using_at_most(presets::Instructions::v3);
    if (is_new("avx2")) conditions = presets::using_at_most(presets::Instructions::v2);
    found.push_back({Preset::cpu_features, features, conditions});
  }
  return found;
}

class MachineInquirer {
 public:
  MachineInquirer(Runner& runner, const Result& result, const Drift& drift, Baseline& baseline, Console& console)
      : runner_(runner), result_(result), drift_(drift), baseline_(baseline), console_(console) {}

  Inquiry run() {
    const std::optional<Machine>& was = baseline_.saved().machine;
    std::vector<Difference> differences;
    if (was && result_.machine) {
      differences = differences_between(*was, *result_.machine);
      for (const Difference& each : differences) found_.notes.push_back("Since the baseline, " + each.text + ".");
      const std::string libraries = changes_between(was->libraries, result_.machine->libraries, nullptr);
      if (!libraries.empty()) found_.notes.push_back("Libraries differ, which no trial can undo: " + libraries + ".");
      if (found_.notes.empty() && was->folder == result_.machine->folder)
        found_.notes.emplace_back("Nothing that the baseline records of its machine differs here.");
    } else {
      found_.notes.emplace_back("The baseline has no record of its machine. Save it anew for that.");
    }
    try {
      if (!blame_differences(differences) && !blame_job()) try_what_is_not_recorded(differences);
      if (found_.causes.empty() && was && result_.machine) note_place(*was, *result_.machine);
    } catch (const process::Interrupted&) {
      found_.interrupted = true;
    }
    return found_;
  }

 private:
  /// One run. Gives its digest, and whether the baseline passes it.
  std::pair<std::string, bool> trial(const std::string& change, const process::Conditions& conditions) {
    console_.note("trial with " + change);
    Trial& made = found_.trials.emplace_back(Trial{change, change, ""});
    try {
      const Runner::Outcome outcome = runner_.run(1, conditions, drift_.timeout());
      made.outcome = baseline_.passes(outcome) ? Trial::Outcome::equal : Trial::Outcome::differs;
      made.runs = 1;
      return {outcome.digest, made.outcome == Trial::Outcome::equal};
    } catch (const Error& error) {
      made.reason = one_line(error);
      return {result_.groups[0].digest, false};
    }
  }

  /// Says whether the job itself is another.
  bool blame_job() {
    const Row files = baseline_.changed_inputs(result_);
    const Row options = baseline_.changed_options(result_.options);
    if (!files.empty())
      found_.causes.push_back(
          {"input", "the command names " + render::some_of(files) + ", which changed since the baseline", ""});
    if (!options.empty()) found_.notes.push_back("Since the baseline, the " + joined(options, "; the ") + ".");
    return !files.empty();
  }

  /// Every checkout has its own of these, and few results depend on them.
  void note_place(const Machine& was, const Machine& now) {
    if (!was.folder.empty() && was.folder != now.folder) {
      found_.notes.push_back(
          fmt::format("The working folder was {}, and is {}. If its path gets into the output, or into the order of a "
                      "table, run both in one place.",
                      was.folder, now.folder));
    }
    if (was.memory != 0 && was.memory != now.memory)
      found_.notes.push_back(
          fmt::format("The machine had {} GiB of memory, and has {}. Some programs size their batches by that.",
                      was.memory, now.memory));
  }

  bool restores(const std::vector<Difference>& differences) {
    process::Conditions conditions;
    presets::Presets names;
    for (const Difference& each : differences) {
      conditions.add(each.conditions);
      names.insert(each.preset);
    }
    return !differences.empty() && trial("the baseline's " + presets::list_of(names), conditions).second;
  }

  bool blame_differences(std::vector<Difference> needed) {
    std::erase_if(needed, [&](const Difference& each) { return result_.options.presets.contains(each.preset); });
    if (!restores(needed)) return false;
    for (std::size_t i = needed.size(); i-- > 0;) {
      std::vector<Difference> fewer = needed;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (restores(fewer)) needed = fewer;
    }
    presets::Presets cure;
    for (const Difference& each : needed) cure.insert(each.preset);
    blame(cure);
    return true;
  }

  void try_what_is_not_recorded(const std::vector<Difference>& differences) {
    // Each trial moves those too, and so would seem to matter.
    const bool has_addresses = result_.options.presets.contains(Preset::addresses);
    if (has_addresses) found_.notes.emplace_back(presets::kAddressesMove);
    for (const Variable& variable : variables()) {
      if (!variable.preset) continue;
      const Preset preset = *variable.preset;
      const bool is_unknown = !baseline_.saved().machine || variable.what == Vary::listing ||
                              variable.what == Vary::clock ||
                              std::ranges::count(differences, preset, &Difference::preset) > 0;
      if (!is_unknown || result_.options.presets.contains(preset)) continue;
      const auto [digest, passes] = trial(fmt::format("other {}", variable.plural), variable.conditions(2));
      if (passes) return blame({preset});
      if (!has_addresses && result_.groups.size() == 1 && digest != result_.groups[0].digest) {
        found_.notes.push_back(
            fmt::format("The output changes with other {}, so that may be the cause. The preset {} holds them still.",
                        variable.plural, name_of(preset)));
      }
    }
  }

  void blame(const presets::Presets& cure) {
    presets::Choice choice = result_.options;
    choice.presets.insert(cure.begin(), cure.end());
    for (const Preset preset : cure) {
      const presets::Control& info = presets::info_of(preset);
      found_.causes.push_back({info.cause, info.summary, presets::exec_line(choice), cure.size() > 1});
    }
    found_.notes.push_back("To get one result on both machines, save the baseline anew with --preset " +
                           presets::list_of(choice.presets) + ", and gate with the same.");
  }

  Runner& runner_;
  const Result& result_;
  const Drift& drift_;
  Baseline& baseline_;
  Console& console_;
  Inquiry found_;
};

}  // namespace

Inquiry find_causes_elsewhere(Runner& runner, const Result& result, const Drift& drift, Baseline& baseline,
                              Console& console) {
  return MachineInquirer(runner, result, drift, baseline, console).run();
}

}  // namespace ordito::run
