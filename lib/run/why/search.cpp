// Looks for the fewest presets and probes under which the runs pass.
#include <cmath>
#include <random>
#include <variant>

#include "base/text.hpp"
#include "presets/probes.hpp"
#include "presets/settings.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"
#include "run/why/steps.hpp"
#include "run/why/trials.hpp"
#include "run/why/why.hpp"

namespace ordito::run {
namespace {

using diff::Kind;
using presets::Preset;
using presets::Probe;
using render::Row;
using Outcome = Trial::Outcome;
using Suspect = std::variant<Preset, const Probe*>;
using Suspects = std::vector<Suspect>;

Suspects together(std::span<const Suspect> some, std::span<const Suspect> more) {
  Suspects all(some.begin(), some.end());
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

bool has(const Suspects& suspects, Suspect one) { return std::ranges::count(suspects, one) > 0; }

std::string list_of(const Suspects& suspects) {
  Row names;
  for (const Suspect& suspect : suspects) {
    const Preset* preset = std::get_if<Preset>(&suspect);
    names.emplace_back(preset != nullptr ? name_of(*preset) : std::get<const Probe*>(suspect)->name);
  }
  return joined(names, ",");
}

/// The user has not asked for the preset, so no key that a trial makes may be one that others can compute.
Seed secret_seed() {
  std::random_device source("/dev/urandom");
  return {std::uint64_t{source()} << 32 | source()};
}

diff::Options gate_of(const Options& options) {
  diff::Options gate = options.diff;
  gate.pictures = false;
  gate.tolerance.kind_only = true;
  return gate;
}

class Inquirer {
 public:
  Inquirer(Runner& runner, Result& result, const Drift& drift, Console& console)
      : runner_(runner),
        result_(result),
        options_(result.options),
        drift_(drift),
        gate_(gate_of(options_)),
        console_(console),
        trials_(runner, gate_, drift.timeout(), found_.trials, console),
        only_(options_.only) {
    presets::Presets skipped = options_.presets;
    skipped.insert(Preset::atomics);  // A trace says whether it is needed.
    if (!options_.seed.value) skipped.insert(Preset::random);
    // These are the same in every run unless they are varied.
    for (const auto& [what, preset] : {std::pair(Vary::timezone, Preset::timezone),
                                       {Vary::locale, Preset::locale},
                                       {Vary::cpu_features, Preset::cpu_features}}) {
      if (!options_.varies(what)) skipped.insert(preset);
    }
    for (const Preset preset : presets::all_presets()) {
      if (!skipped.contains(preset)) suspects_.emplace_back(preset);
    }
  }

  Inquiry run() {
    try {
      search();
      trials_.end_plainly();
    } catch (const process::Interrupted&) {
      found_.interrupted = true;
      if (smallest_cure_) note("The fewest presets that made the runs pass so far: " + list_of(*smallest_cure_) + ".");
    }
    if (trials_.last_was_random())
      note("The last run was under the preset random, with a seed that is not stored. Make anew any key that it left.");
    return found_;
  }

 private:
  void note(const std::string& text) { found_.notes.push_back(text); }

  /// So many runs would all pass, at the rate seen without presets, with no more than this chance.
  [[nodiscard]] std::size_t runs_for(double chance) const {
    constexpr std::size_t kMost = 1000;
    std::size_t passing = 0;
    std::size_t most_alike = 0;
    for (const Group& group : result_.groups) {
      const bool passes =
          group.status == Status::passed || (left_ && graver(group.kind.value_or(*left_), *left_) == left_);
      passing += passes ? group.runs.size() : 0;
      most_alike = std::max({most_alike, passing, group.runs.size()});
    }
    const double rate =
        static_cast<double>(most_alike + later_passes_ + 1) / static_cast<double>(options_.runs + later_passes_ + 2);
    return std::min(kMost, 1 + static_cast<std::size_t>(std::ceil(std::log(chance) / std::log(rate))));
  }

  [[nodiscard]] std::size_t runs_to_look() const { return runs_for(0.05); }
  [[nodiscard]] std::size_t runs_to_trust() const { return runs_for(1e-4); }

  trace::Findings traced(const presets::Presets& more, const std::string& purpose) {
    trace::Options tracing;
    tracing.presets = options_.presets;
    tracing.presets.insert(more.begin(), more.end());
    trace::Findings found;
    try {
      const trace::Recording recording(tracing);
      console_.note("tracing one run, " + purpose);
      presets::Choice choice = options_;
      choice.presets = more;
      process::Conditions conditions = presets::conditions_of(choice);
      conditions.add(recording.conditions());
      static_cast<void>(runner_.run(1, conditions, 60 + 4 * drift_.timeout()));
      found = recording.read(true);
    } catch (const Error& error) {
      found.faults.emplace(one_line(error));
    }
    return found;
  }

  /// Says whether a twin gives another result than its kernel.
  bool note_miscured(const trace::Findings& found) {
    for (const trace::Kernel& kernel : found.kernels) {
      if (kernel.verdict == trace::Verdict::miscured)
        note("The preset gpu is no cure, by a fault of ordito's: it changes the result of " +
             trace::short_name(kernel.name) + ".");
    }
    return found.count(trace::Verdict::miscured) > 0;
  }

  /// Says whether kernels vary, or are chosen by timing. No preset that only calms the host could help then.
  bool blame_kernels() {
    if (!fs::exists("/dev/nvidiactl") && !fs::exists("/dev/dxg")) return false;
    trace::Findings found = traced({}, "to see whether a GPU kernel varies");
    if (note_miscured(found)) return false;
    if (!found.tuners.empty())
      found_.causes.push_back({"autotuning", "kernels are chosen by timing, " + trace::describe_tuners(found), ""});
    if (found.count(trace::Verdict::varies) == 0) {
      if (!found.tuners.empty()) return true;
      if (found.count(trace::Verdict::unchecked) > 0)
        found.faults.emplace("some could not be replayed, which 'ordito trace' names");
      if (!found.faults.empty()) note("GPU kernels are not ruled out: " + *found.faults.begin() + ".");
      return false;
    }
    found.kernels.resize(found.count(trace::Verdict::varies));
    Row names;
    for (const trace::Kernel& kernel : found.kernels) names.push_back(trace::short_name(kernel.name));
    found_.causes.push_back(
        {"gpu-kernels", "these give other bits from the same input: " + joined(names, ", "), "", false, found.kernels});
    return true;
  }

  void try_curing_kernels() {
    std::vector<trace::Kernel>& kernels = found_.causes.back().kernels;
    if (!std::ranges::all_of(kernels,
                             [](const trace::Kernel& each) { return each.variation && each.variation->preset; }))
      return;
    // The trace is the evidence, and a training job is slow to start.
    const presets::Presets cures = presets::gpu_presets();
    const Trial trial = trial_of({cures.begin(), cures.end()}, 2);
    const bool is_miscured =
        trial.outcome == Outcome::equal && note_miscured(traced(cures, "to hold the cure against the kernels"));
    if (trial.outcome == Outcome::equal && !is_miscured) {
      for (Cause& cause : found_.causes) cause.setting = trial.setting;
      return advise(trial);
    }
    for (trace::Kernel& kernel : kernels) {
      if (!kernel.variation) continue;
      kernel.variation->preset.reset();
      kernel.variation->advice = is_miscured ? "The preset gpu changes the program's result."
                                             : "The runs did not pass under the preset gpu either.";
    }
    if (!is_miscured) note("To see what is left, run --why again with --preset gpu.");
  }

  void search() {
    if (blame_kernels()) return try_curing_kernels();
    Culprits culprits = find_steps(runner_, result_, gate_, runs_to_trust(), 20 + 4 * drift_.timeout(), console_);
    found_.steps = culprits.steps;
    found_.notes.insert(found_.notes.end(), culprits.notes.begin(), culprits.notes.end());
    if (culprits.graph && options_.diff.pictures) result_.pictures.insert(result_.pictures.begin(), *culprits.graph);

    confine_to(culprits);
    const bool has_lead = all_presets_cure() || probes_cure() || all_presets_lessen();
    if (has_lead) {
      if (left_) confine_to(culprits);
      std::optional<Suspects> cure = narrow_down(runs_to_look());
      // A short trial may have passed by chance.
      if (!cure && passes(suspects_, runs_to_trust())) cure = narrow_down(runs_to_trust());
      if (cure) conclude(*cure);
    }
    if (!found_.causes.empty()) {
      if (only_.empty() && !culprits.only.empty()) look_past(culprits);
    } else if (culprits.is_order) {
      found_.causes.push_back({"threads", "workers that run side by side write in the order in which they finish", ""});
      note("Give the step one worker, as with make -j1, or each worker a file of its own.");
    } else if (!has_lead) {
      say_what_is_open();
    }
  }

  void confine_to(const Culprits& culprits) {
    if (!options_.only.empty() || culprits.only.empty()) return;
    only_ = culprits.only;
    if (!passes(suspects_, runs_to_look())) only_.clear();
  }

  /// The cure works on the whole command, and not on the steps that were named.
  void look_past(const Culprits& culprits) {
    for (const auto& [step, only] : cure_.empty() ? decltype(culprits.heirs){} : culprits.heirs) {
      only_ = only;
      if (only.empty() || !passes(cure_, runs_to_trust())) continue;
      found_.steps = {step};
      found_.steps[0].notes.emplace_back("Its input differs too, but the runs pass once this step alone is cured.");
      const Trial trial = trial_of(cure_, runs_to_trust());
      for (Cause& cause : found_.causes) cause.setting = trial.setting;
      return advise(trial);
    }
    note(
        "The cure does not work on the named steps alone. So another step drifts too, or a difference reached them by "
        "a "
        "file's name, size or link, which are not followed.");
  }

  /// Those under which the program fails are left out from here on.
  bool cure_together(Suspects& suspects, const Suspects& beside) {
    if (!suspects.empty() && trial_of(together(beside, suspects), runs_to_look()).outcome == Outcome::not_made)
      std::erase_if(suspects, [&](Suspect one) { return trial_of({one}, 1).outcome == Outcome::not_made; });
    return !suspects.empty() && passes(together(beside, suspects), runs_to_look());
  }

  bool all_presets_cure() {
    const bool cures = cure_together(suspects_, {});
    tally_ = trials_.tally();
    if (!suspects_.empty()) least_kind_ = trial_of(suspects_, runs_to_look()).kind;
    // Without PyTorch its preset only seeds Python, which `random` does for any language.
    if (!tally_.imported_torch) std::erase(suspects_, Suspect(Preset::torch));
    if (!tally_.listed_folders) std::erase(suspects_, Suspect(Preset::listing));
    if (!tally_.made_temporary_names) std::erase(suspects_, Suspect(Preset::temp_names));
    return cures;
  }

  bool probes_cure() {
    Suspects probes{&presets::kOwnThreadCount, &presets::kProcessIds, &presets::kUnsetMemory};
    if (!has(suspects_, Preset::clock) && !options_.presets.contains(Preset::clock))
      probes.emplace_back(&presets::kTickingClock);
    if (!cure_together(probes, suspects_)) return false;
    suspects_ = together(suspects_, probes);
    return true;
  }

  /// What takes `changed` down to `metadata` has found a cause, though not the last one.
  bool all_presets_lessen() {
    if (!least_kind_ || graver(*least_kind_, result_.kind) == least_kind_ || *least_kind_ > result_.kind) return false;
    left_ = least_kind_;
    trials_.tolerate(*least_kind_);
    return passes(suspects_, runs_to_look());
  }

  void say_what_is_open() {
    if (!tally_.clock_runner.empty())
      note("The clock is not ruled out: it had to run, since " + tally_.clock_runner + " kept reading it.");
    if (const Row unreached = tally_.unreached(); tally_.processes > 0 && !unreached.empty())
      note("Threads, the clock and the random source are not ruled out in " + render::some_of(unreached) +
           ", which our library does not reach.");
    if (tally_.processes == 0) {
      note(
          "Threads, the clock and the random source are not ruled out: the command loaded no library of ours, as when "
          "it is linked statically.");
    } else if (tally_.threads > 0 || tally_.processes > 1) {
      note(fmt::format("Threads are not ruled out: seeing one CPU, the command still started {} and {}.",
                       counted(tally_.threads, "thread"), counted(tally_.processes - 1, "process", "processes")));
    }
    if (result_.machine && result_.machine->libraries.contains("libmpi"))
      note(
          "It uses MPI, where a receive from MPI_ANY_SOURCE takes messages in the order in which the ranks send them.");
  }

  /// Finds the last suspect that is needed by halving, and goes on among those before it until no more is.
  std::optional<Suspects> narrow_down(std::size_t runs) {
    Suspects needed;
    for (std::span<const Suspect> rest = suspects_; !rest.empty();) {
      std::size_t too_few = 0;
      std::size_t enough = rest.size();
      while (enough - too_few > 1) {
        const std::size_t middle = (too_few + enough) / 2;
        // If the first alone passes, it is the answer.
        (passes(together(rest.first(middle), needed), middle == 1 ? runs_to_trust() : runs) ? enough : too_few) =
            middle;
      }
      needed.insert(needed.begin(), rest[too_few]);
      if (passes(needed, runs_to_trust())) return needed;
      rest = rest.first(too_few);
    }
    return std::nullopt;
  }

  void conclude(Suspects cure) {
    const std::set<std::string> failing = trials_.failing();
    // Memory that was never set mostly holds old pointers.
    Suspects filled = cure;
    std::ranges::replace(filled, Suspect(Preset::addresses), Suspect(&presets::kUnsetMemory));
    if (filled != cure && passes(filled, runs_to_trust())) {
      cure = filled;
    } else if (filled != cure && cure.size() == 1 && trial_of(filled, 1).outcome == Outcome::differs) {
      return blame(cure, failing);  // The runs have just differed again without it.
    }
    if (has(cure, Preset::threads) && options_.varies(Vary::threads) && options_.cpus == 1 &&
        process::usable_cpus() > 1) {
      cpus_ = process::usable_cpus();
      if (!passes(cure, runs_to_trust())) cpus_ = 1;
    }
    if (!differs_without(cure)) return;
    if (passes(cure, runs_to_trust())) return blame(cure, failing);
    note(fmt::format("The runs passed with {} at first, but not in a longer trial.", list_of(cure)));
  }

  /// A difference that comes and goes would make any preset look like a cure. So would one that settles when any
  /// library is loaded, as an order by address may.
  bool differs_without(const Suspects& cure) {
    const bool loads_library = conditions_for(cure).preloads_library(protocol::kLibrary);
    const Trial trial =
        trials_.make({"none", loads_library ? "only our library, idle" : "no preset", ""},
                     loads_library ? presets::with_library() : process::Conditions{}, 2 * runs_to_trust());
    if (trial.outcome == Outcome::equal) {
      note(fmt::format("The runs passed with {}, but then also without{}.", list_of(cure),
                       loads_library
                           ? ", once a library that does nothing was loaded. The difference comes and goes, or "
                             "depends on where things lie in memory"
                           : ": the difference comes and goes"));
    }
    // If it took long to differ, the first runs have overstated how often they do.
    if (trial.outcome == Outcome::differs && trial.runs > runs_to_look()) later_passes_ = *trial.runs - 2;
    return trial.outcome == Outcome::differs;
  }

  void blame(const Suspects& cure, const std::set<std::string>& failing) {
    const Trial trial = trial_of(cure, runs_to_trust());
    for (const Suspect& suspect : cure) {
      Cause cause{"", "", trial.setting, cure.size() > 1};
      if (const Preset* preset = std::get_if<Preset>(&suspect)) {
        cause.id = presets::info_of(*preset).cause;
        cause.summary = *preset == Preset::threads ? summary_of_threads() : presets::info_of(*preset).summary;
      } else {
        const Probe& probe = *std::get<const Probe*>(suspect);
        cause.id = probe.cause;
        cause.summary = probe.summary;
        note(probe.remedy);
      }
      std::erase_if(found_.causes, [&](const Cause& same) { return same.id == cause.id; });
      found_.causes.push_back(cause);
    }
    if (std::ranges::count(found_.causes, "threads", &Cause::id) > 0) say_more_of_threads();
    if (has(cure, Preset::random)) {
      note(
          "Under the preset random, keys, tokens and identifiers become predictable, and the same in every job. If the "
          "program makes any, give it a seed of its own instead.");
    }
    if (left_ && !failing.empty()) {
      const std::string kinds = left_ == Kind::reordered_noise ? "reordered,noise" : name_of(*left_);
      found_.left = fmt::format(
          "The cure takes the difference from {} down to {}, which is left in {}. No preset removes that; --allow {} "
          "passes it.",
          name_of(result_.kind), name_of(*left_), render::some_of({failing.begin(), failing.end()}), kinds);
    }
    if (trial.setting.empty()) return;
    cure_ = cure;
    advise(trial);
  }

  [[nodiscard]] std::string summary_of_threads() const {
    if (cpus_ > 1) return "the output depends on the number of threads, and not on their timing";
    if (options_.varies(Vary::threads) && process::usable_cpus() == 1) return presets::info_of(Preset::threads).summary;
    return "the output depends on the timing of threads or workers";
  }

  void say_more_of_threads() {
    // What comes out of later steps may be graver than what the threads did.
    Kind kind = found_.steps.empty() ? result_.kind : Kind::identical;
    for (const Step& step : found_.steps) {
      for (const Kind each : step.kinds) kind = graver(kind, each);
    }
    if (kind == Kind::noise) {
      note(
          "For a sum, <ordito/exact/accumulator.hpp> gives the same bits on any number of threads, and keeps the "
          "cores.");
    } else if (kind == Kind::changed && cpus_ == 1) {
      note(
          "The runs differ by more than noise or order, so this may be a data race, which one thread only hides. "
          "ThreadSanitizer would show it.");
    }
  }

  void advise(const Trial& trial) {
    (found_.left ? found_.partial_advice : found_.advice) = advice_for(options_, trial.setting);
    found_.doubt = trials_.doubt_of(trial, result_.groups);
    found_.cost = Cost{drift_.mean_seconds, trial.seconds};
  }

  [[nodiscard]] presets::Choice choice_of(const Suspects& suspects) const {
    presets::Choice choice{{}, options_.seed, std::max(cpus_, options_.cpus), only_};
    for (const Suspect& suspect : suspects) {
      if (const Preset* preset = std::get_if<Preset>(&suspect)) choice.presets.insert(*preset);
    }
    if (!choice.presets.contains(Preset::threads)) choice.cpus = options_.cpus;
    return choice;
  }

  [[nodiscard]] process::Conditions conditions_for(const Suspects& suspects) const {
    presets::Choice choice = choice_of(suspects);
    choice.only.clear();
    process::Conditions conditions = presets::conditions_of(choice);
    if (has(suspects, Preset::random)) conditions.add(presets::conditions_of({{Preset::random}, secret_}));
    for (const Suspect& suspect : suspects) {
      if (const auto* probe = std::get_if<const Probe*>(&suspect)) conditions.add((*probe)->conditions());
    }
    return presets::confined(conditions, only_);
  }

  /// Empty if a probe is among them.
  [[nodiscard]] std::string setting_for(const Suspects& suspects) const {
    presets::Choice choice = choice_of(suspects);
    if (choice.presets.size() < suspects.size()) return "";
    if (only_ != options_.only && !options_.presets.empty())
      return presets::exec_line(options_) + " " + presets::exec_line(choice);
    choice.presets.insert(options_.presets.begin(), options_.presets.end());
    return presets::exec_line(choice);
  }

  bool passes(const Suspects& suspects, std::size_t runs) { return trial_of(suspects, runs).outcome == Outcome::equal; }

  Trial trial_of(const Suspects& suspects, std::size_t runs) {
    std::string id = list_of(suspects);
    if (cpus_ > 1) id += fmt::format(" --cpus {}", cpus_);
    if (only_ != options_.only) id += " --only " + shell_line(std::span(&only_, 1));
    Trial trial = trials_.make({id, id, setting_for(suspects)}, conditions_for(suspects), runs);
    if (trial.outcome == Outcome::equal && runs > 1 && (!smallest_cure_ || suspects.size() < smallest_cure_->size()))
      smallest_cure_ = suspects;
    return trial;
  }

  Runner& runner_;
  Result& result_;
  const Options& options_;
  const Drift& drift_;
  diff::Options gate_;
  Console& console_;
  Inquiry found_;
  Trials trials_;
  std::string only_;  ///< What the trials are confined to.
  std::size_t cpus_ = 1;
  std::size_t later_passes_ = 0;  ///< Of runs without a cure.
  Suspects cure_;                 ///< That was advised.
  Suspects suspects_;
  presets::Tally tally_;            ///< Under all the presets.
  std::optional<Kind> least_kind_;  ///< Likewise.
  std::optional<Kind> left_;        ///< What the search puts up with, where nothing removes it.
  Seed secret_ = secret_seed();
  std::optional<Suspects> smallest_cure_;
};

}  // namespace

Inquiry find_causes(Runner& runner, Result& result, const Drift& drift, Console& console) {
  return Inquirer(runner, result, drift, console).run();
}

}  // namespace ordito::run
