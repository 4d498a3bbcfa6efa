#include "run/why/inquirer.hpp"

#include <random>

#include "base/text.hpp"
#include "presets/settings.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"
#include "run/variation.hpp"

namespace ordito::run {

Inquirer::Inquirer(Runner& runner, Result& result, const Drift& drift, Console& console)
    : runner_(runner), result_(result), drift_(drift), console_(console) {
  gate_.pictures = false;
  gate_.tolerance.kind_only = true;
  std::random_device source("/dev/urandom");
  secret_ = {std::uint64_t{source()} << 32 | source()};
  evidence_ = {.situation = {.choice = options_, .usable_cpus = process::usable_cpus()}, .kind = result.kind};
  for (const Variable& variable : variables()) {
    if (options_.varies(variable.what)) evidence_.situation.varied.insert(variable.preset);
  }
  for (const Group& group : result.groups)
    evidence_.groups.push_back({group.runs.size(), group.status == Status::passed, group.kind});
}

Inquiry Inquirer::run() {
  try {
    blame_kernels() ? try_curing_kernels() : search_host();
    trials_.end_plainly();
  } catch (const process::Interrupted&) {
    found_.interrupted = true;
  }
  found_.prepared.assign(runner_.prepared_otherwise().begin(), runner_.prepared_otherwise().end());
  word_finding();
  return found_;
}

void Inquirer::search_host() {
  culprits_ = find_steps(runner_, result_, gate_, runs_to_trust(evidence_), 20 + 4 * drift_.timeout(), console_);
  found_.steps = culprits_.steps;
  found_.notes.insert(found_.notes.end(), culprits_.notes.begin(), culprits_.notes.end());
  if (culprits_.graph && options_.diff.pictures) result_.pictures.insert(result_.pictures.begin(), *culprits_.graph);
  evidence_.steps = culprits_.only;
  for (const auto& [step, only] : culprits_.heirs) evidence_.heirs.push_back(only);

  presets::Presets suspects = presets::all_presets();
  for (const presets::Preset given : options_.presets) suspects.erase(given);
  const auto observe = [&](const search::Experiment& experiment) {
    const Trial trial = trial_of(experiment);
    return search::Observation{trial.outcome, trial.runs.value_or(0), trial.kind, trials_.tally(), trials_.failing()};
  };
  find_cure(evidence_, rows_of(suspects), presets::probes(), observe, finding_);
}

Trial Inquirer::trial_of(const search::Experiment& experiment) {
  if (experiment.tolerated) trials_.tolerate(*experiment.tolerated);
  if (experiment.is_placebo) {
    if (!loads_library(experiment)) return trials_.make({"none", "no preset", ""}, {}, experiment.runs);
    return trials_.make({"none", "only our library, idle", ""}, presets::with_library(), experiment.runs);
  }
  std::string id = list_of(experiment.controls);
  if (const std::size_t cpus = choice_of(experiment).cpus; cpus != options_.cpus) id += fmt::format(" --cpus {}", cpus);
  if (experiment.only != options_.only) id += " --only " + shell_line(std::span(&experiment.only, 1));
  Trial trial = trials_.make({id, id, setting_for(experiment)}, conditions_for(experiment), experiment.runs);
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
  return choice;
}

process::Conditions Inquirer::conditions_for(const search::Experiment& experiment) const {
  presets::Choice choice = choice_of(experiment);
  choice.only.clear();
  process::Conditions conditions = conditions_of(choice);
  for (const presets::Control* control : experiment.controls) {
    if (control->is_probe() || control->tried_with_secret_seed) conditions.add(control->conditions({{}, secret_}));
  }
  return presets::confined(conditions, experiment.only);
}

/// Empty if a probe is among the controls.
std::string Inquirer::setting_for(const search::Experiment& experiment) const {
  if (std::ranges::any_of(experiment.controls, &presets::Control::is_probe)) return "";
  presets::Choice choice = choice_of(experiment);
  if (choice.only != options_.only && !options_.presets.empty()) return exec_line(options_) + " " + exec_line(choice);
  choice.presets.insert(options_.presets.begin(), options_.presets.end());
  return exec_line(choice);
}

bool Inquirer::loads_library(const search::Experiment& experiment) const {
  return conditions_for(experiment).preloads_library(protocol::kLibrary);
}

Inquiry find_causes(Runner& runner, Result& result, const Drift& drift, Console& console) {
  return Inquirer(runner, result, drift, console).run();
}

}  // namespace ordito::run
