#include "run/why/inquirer.hpp"

#include <random>

#include "base/text.hpp"
#include "presets/settings.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"
#include "run/each.hpp"
#include "run/variation.hpp"
#include "search/regions.hpp"

namespace ordito::run {

using presets::Preset;

static bool is_under(const search::Experiment& experiment, Preset preset) {
  return std::ranges::count(experiment.controls, &info_of(preset)) > 0;
}

Inquirer::Inquirer(Runner& runner, Result& result, const Drift& drift, Console& console)
    : runner_(runner), result_(result), drift_(drift), console_(console) {
  gate_.tolerance.kind_only = true;
  std::random_device source("/dev/urandom");
  secret_ = {std::uint64_t{source()} << 32 | source()};
  evidence_ = {.situation = {.choice = options_, .usable_cpus = process::usable_cpus()}, .kind = result.kind};
  for (const Variable& variable : variables()) {
    if (options_.varies(variable.what) && variable.preset) evidence_.situation.varied.insert(*variable.preset);
  }
  // With --each, the search is made on the first value.
  if (!result.each.empty()) evidence_.kind = result.each[0].drift;
  for (const Group& group : result.groups) {
    const std::size_t runs = std::ranges::count_if(group.runs, [&](std::size_t run) { return run <= options_.runs; });
    if (runs > 0) evidence_.groups.push_back({runs, group.status == Status::passed, group.kind});
  }
}

Inquiry Inquirer::run() {
  try {
    if (!blame_input()) blame_kernels() ? try_curing_kernels() : search_host();
    trials_.end_plainly();
  } catch (const process::Interrupted&) {
    found_.interrupted = true;
  }
  found_.prepared.assign(runner_.prepared_otherwise().begin(), runner_.prepared_otherwise().end());
  word_finding();
  return found_;
}

/// Says whether the runs pass on one input. If not, the rest of the search is made on that.
bool Inquirer::blame_input() {
  const std::set<Vary> varied = std::exchange(runner_.input().varied, {});
  if (varied.empty()) return false;
  const auto trial_with = [&](const std::string& id, std::size_t runs) {
    return trials_.make({id, id, ""}, {}, runs).outcome;
  };
  const Trial::Outcome on_one = trial_with("the same input", runs_to_trust(evidence_));
  if (on_one == Trial::Outcome::differs)
    note("The runs differ on one and the same input too. Once that is cured, vary the input again.");
  if (on_one != Trial::Outcome::equal) return false;
  for (const Vary what : varied) {
    runner_.input().varied = {what};
    if (varied.size() > 1 &&
        trial_with(fmt::format("{} alone", name_of(what)), options_.runs) != Trial::Outcome::differs)
      continue;
    const bool is_order = what == Vary::input_order;
    found_.causes.push_back({name_of(what),
                             is_order ? "the output depends on the order of the input's vertices and faces"
                                      : "the output depends on where the input lies, or how it is turned",
                             ""});
    if (is_order)
      note("Give the tool what 'ordito sort IN OUT' makes of its input, which is the same for every order.");
  }
  runner_.input().varied = {};
  return true;
}

void Inquirer::gather_clues() {
  // What comes out of later steps may be graver than what the cause did.
  kind_ = found_.steps.empty() ? evidence_.kind : diff::Kind::identical;
  for (const Step& step : found_.steps) {
    for (const diff::Kind each : step.kinds) kind_ = graver(kind_, each);
  }
  presets::Clues& clues = evidence_.situation.clues;
  clues.only_reorders = kind_ == diff::Kind::reordered || kind_ == diff::Kind::reordered_noise;
  clues.is_noise = kind_ == diff::Kind::noise;
  lines_.add_to(clues);
  for (const process::Step& step : culprits_.seen) {
    const bool seeds_hashes = step.program.starts_with("python") || step.program.starts_with("perl");
    clues.seeds_hashes = clues.seeds_hashes || seeds_hashes;
    // glibc takes 8 bytes for its heap, and Python 24 for its hashes.
    clues.draws = clues.draws || (step.largest_draw > 8 && !(seeds_hashes && step.largest_draw == 24));
    for (const auto& [path, state] : step.files)
      clues.loads_torch = clues.loads_torch || (seeds_hashes && path.find("/torch") != std::string::npos);
    clues.is_static = clues.is_static || step.is_static;
    clues.workers = std::max(clues.workers + 1, step.most_at_once) - 1;
  }
}

void Inquirer::search_host() {
  culprits_ = find_steps(runner_, result_, gate_, runs_to_trust(evidence_), 20 + 4 * drift_.timeout(), console_);
  found_.steps = culprits_.steps;
  found_.notes.insert(found_.notes.end(), culprits_.notes.begin(), culprits_.notes.end());
  if (culprits_.graph && options_.diff.pictures) result_.pictures.insert(result_.pictures.begin(), *culprits_.graph);
  gather_clues();
  evidence_.steps = culprits_.only;
  for (const auto& [step, only] : culprits_.heirs) evidence_.heirs.push_back(only);

  presets::Presets suspects = presets::all_presets();
  for (const presets::Preset given : options_.presets) suspects.erase(given);
  const auto observe = [&](const search::Experiment& experiment) {
    const Trial trial = trial_of(experiment);
    return search::Observation{
        trial.outcome,
        trial.runs.value_or(0),
        trial.kind,
        trials_.seen_in(trial).tally,
        trials_.seen_in(trial).failing,
        trial.seconds,
        experiment.runs > 1 && is_under(experiment, Preset::threads) && trials_.change_by(trial, result_.groups)};
  };
  const bool has_cores = !options_.presets.contains(Preset::threads) || options_.cpus > 1;
  const bool tries_turns = presets::can_take_turns() && has_cores && culprits_.may_have_threads;
  presets::Controls candidates = rows_of(suspects);
  std::ranges::copy(presets::probes(), std::back_inserter(candidates));
  if (guess_cure(evidence_, candidates, presets::kLikely, observe, finding_)) return;
  if (tries_turns && find_regions(evidence_, {.only = options_.only}, observe, finding_)) return;
  if (guess_cure(evidence_, candidates, 1, observe, finding_)) return;
  find_cure(evidence_, rows_of(suspects), presets::probes(), observe, finding_);

  // Where threads are one cause of several, their regions show once the others are cured.
  search::Experiment others = finding_.cure;
  const presets::Control& one_core = info_of(Preset::threads);
  const std::size_t of_threads = std::erase_if(others.controls, [&](const presets::Control* row) {
    return std::string_view(row->cause) == one_core.cause && row != one_core.cheaper;
  });
  if (tries_turns && finding_.end == search::Finding::End::cured && of_threads > 0 && !others.controls.empty()) {
    search::Finding closer;
    if (!find_regions(evidence_, others, observe, closer)) return;
    closer.heir = finding_.heir;
    closer.misses_steps = finding_.misses_steps;
    finding_ = closer;
  }
  // Where the threads cannot be brought down to one, addresses are the other cause that most often hides their cure.
  if (tries_turns && finding_.end != search::Finding::End::cured && suspects.contains(Preset::addresses))
    static_cast<void>(find_regions(evidence_, {{&info_of(Preset::addresses)}, 0, options_.only}, observe, finding_));
}

Trial Inquirer::trial_of(const search::Experiment& experiment) {
  const auto make = [&](const Trial& trial, const process::Conditions& conditions) {
    return trials_.make(trial, conditions, experiment.runs, experiment.tolerated.value_or(diff::Kind::identical));
  };
  if (experiment.is_placebo) {
    if (process::Held held = conditions_for(experiment).held; held.is_any()) {
      held.is_idle = true;
      const process::Conditions idle{.held = held};
      return make({"followed", "only followed", ""}, loads_library(experiment) ? presets::with_library(idle) : idle);
    }
    if (!loads_library(experiment)) return make({"none", "no preset", ""}, {});
    return make({"none", "only our library, idle", ""}, presets::with_library());
  }
  std::string id = list_of(experiment.controls);
  if (const std::size_t cpus = choice_of(experiment).cpus; cpus != options_.cpus) id += fmt::format(" --cpus {}", cpus);
  if (is_under(experiment, Preset::turns))
    id += experiment.regions.empty() ? ", idle" : fmt::format(" --regions {}", fmt::join(experiment.regions, ","));
  if (!experiment.alone.empty()) id += fmt::format(" --alone {}", fmt::join(experiment.alone, ","));
  if (experiment.only != options_.only) id += " --only " + shell_line(std::span(&experiment.only, 1));
  Trial trial = make({id, id, setting_for(experiment)}, conditions_for(experiment));
  const bool is_smallest = smallest_cure_.empty() || experiment.controls.size() < smallest_cure_.size();
  if (trial.outcome == Trial::Outcome::equal && experiment.runs > 1 && is_smallest)
    smallest_cure_ = experiment.controls;
  return trial;
}

presets::Choice Inquirer::choice_of(const search::Experiment& experiment) const {
  presets::Choice choice{{}, options_.seed, options_.cpus, experiment.only};
  for (const presets::Control* control : experiment.controls) {
    if (const auto preset = value_named<presets::Preset>(control->name)) choice.presets.insert(*preset);
    if (control->adjust != nullptr) control->adjust(choice, evidence_.situation);
  }
  if (!is_under(experiment, Preset::turns)) return choice;
  if (evidence_.situation.varied.contains(Preset::threads) && choice.cpus == 1)
    choice.cpus = evidence_.situation.usable_cpus;
  choice.regions.assign(experiment.regions.begin(), experiment.regions.end());
  choice.alone.assign(experiment.alone.begin(), experiment.alone.end());
  // What the user has cured stays cured.
  if (options_.presets.contains(Preset::turns)) {
    const std::vector<std::string> users =
        options_.regions.empty() ? std::vector<std::string>{protocol::kAllRegions} : options_.regions;
    choice.regions.insert(choice.regions.end(), users.begin(), users.end());
    choice.alone.insert(choice.alone.end(), options_.alone.begin(), options_.alone.end());
  }
  return choice;
}

process::Conditions Inquirer::conditions_for(const search::Experiment& experiment) const {
  presets::Choice choice = choice_of(experiment);
  choice.only.clear();
  process::Conditions conditions = conditions_of(choice);
  for (const presets::Control* control : experiment.controls) {
    if (control->is_probe() || control->tried_with_secret_seed) conditions.add(control->conditions({{}, secret_}));
  }
  conditions.held.plain_seconds = drift_.slowest_seconds;
  if (is_under(experiment, Preset::turns) && choice.regions.empty()) conditions.environment[protocol::kRegions] = "";
  return presets::confined(conditions, experiment.only);
}

/// Empty if a probe is among the controls, or the library of turns only watches.
std::string Inquirer::setting_for(const search::Experiment& experiment) const {
  if (std::ranges::any_of(experiment.controls, &presets::Control::is_probe)) return "";
  presets::Choice choice = choice_of(experiment);
  if (is_under(experiment, Preset::turns) && choice.regions.empty()) return "";
  if (choice.regions == std::vector<std::string>{protocol::kAllRegions}) choice.regions.clear();
  if (choice.only != options_.only && !options_.presets.empty()) return exec_line(options_) + " " + exec_line(choice);
  if (!is_under(experiment, Preset::turns))
    std::tie(choice.regions, choice.alone) = std::tie(options_.regions, options_.alone);
  choice.presets.insert(options_.presets.begin(), options_.presets.end());
  return exec_line(choice);
}

bool Inquirer::loads_library(const search::Experiment& experiment) const {
  return conditions_for(experiment).preloads_library(protocol::kLibrary);
}

Inquiry blame_values(const Result& result) {
  Inquiry found;
  const std::string name = result.options.each.value_or(Each{}).name;
  if (depends_on_value(result)) found.causes.push_back({"each", "the output depends on " + name, ""});
  if (const std::vector<std::string> values = drifting_values(result); !values.empty())
    found.notes.push_back(
        fmt::format("The search is made on the first value, which repeats. Put {} first.", excerpt(values[0])));
  return found;
}

Inquiry find_causes(Runner& runner, Result& result, const Drift& drift, Console& console) {
  return Inquirer(runner, result, drift, console).run();
}

}  // namespace ordito::run
