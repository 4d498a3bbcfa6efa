#include "run/why.hpp"

#include <cmath>
#include <random>

#include "base/text.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"

namespace ordito::run {
namespace {

using presets::Preset;
using presets::Presets;
using render::Row;
using Outcome = Trial::Outcome;

/// So many runs would all pass, at the rate seen without presets, with no more than this chance.
std::size_t runs_for(double chance, const Drift& drift) {
  constexpr std::size_t kMost = 1000;
  const double rate = static_cast<double>(drift.most_alike + 1) / static_cast<double>(drift.runs + 2);
  return std::min(kMost, 1 + static_cast<std::size_t>(std::ceil(std::log(chance) / std::log(rate))));
}

Presets together(Presets some, std::span<const Preset> more) {
  some.insert(more.begin(), more.end());
  return some;
}

/// The user has not asked for the preset, so no key that a trial makes may be one that others can compute.
Seed secret_seed() {
  std::random_device source("/dev/urandom");
  return {std::uint64_t{source()} << 32 | source()};
}

class Inquirer {
 public:
  Inquirer(Runner& runner, const Options& options, const Drift& drift, Console& console)
      : runner_(runner),
        options_(options),
        gate_(options.diff),
        console_(console),
        runs_to_look_(runs_for(0.05, drift)),
        runs_to_trust_(runs_for(1e-4, drift)),
        timeout_(10 + 4 * drift.slowest_seconds * static_cast<double>(process::usable_cpus())) {
    gate_.pictures = false;
    gate_.tolerance.kind_only = true;
    for (const Preset preset : presets::all_presets()) {
      if (preset == Preset::atomics) continue;  // It acts on a build.
      if (!options.presets.contains(preset) && (preset != Preset::random || options.seed.value))
        suspects_.push_back(preset);
    }
  }

  Inquiry run() {
    try {
      search();
      end_without_random();
    } catch (const process::Interrupted&) {
      found_.interrupted = true;
      if (smallest_cure_)
        found_.notes.push_back(
            "The fewest presets that made the runs pass so far: " + presets::list_of(*smallest_cure_) + ".");
    }
    if (last_was_random_)
      found_.notes.emplace_back(
          "The last run was under the preset random, with a seed that is not stored. Make anew any key that it left.");
    return found_;
  }

 private:
  /// So that what the command leaves on the disk is what it leaves without us.
  void end_without_random() {
    if (!last_was_random_) return;
    console_.note("one more run, without the presets of the trials");
    try {
      static_cast<void>(runner_.run(1, {}, timeout_));
      last_was_random_ = false;
    } catch (const Error& error) {
      console_.warn(error.what());
    }
  }

  [[nodiscard]] process::Conditions conditions_for(const Presets& presets) const {
    process::Conditions conditions = presets::conditions_of(presets, options_.seed);
    if (presets.contains(Preset::random)) conditions.add(presets::conditions_of({Preset::random}, secret_));
    return conditions;
  }

  /// Says whether kernels vary. No preset that only calms the host could help then.
  bool blame_kernels() {
    if (!fs::exists("/dev/nvidiactl") && !fs::exists("/dev/dxg")) return false;
    const trace::Options tracing{.command = {}, .presets = options_.presets, .ignored = {}, .patience = {}};
    trace::Findings found;
    try {
      const trace::Recording recording(tracing);
      console_.note("tracing one run, to see whether a GPU kernel varies");
      static_cast<void>(runner_.run(1, recording.conditions(), 60 + 4 * timeout_));
      found = recording.read(true);
    } catch (const Error& error) {
      found.faults.emplace(error.what());
    }
    if (found.count(trace::Verdict::varies) == 0) {
      if (found.count(trace::Verdict::unchecked) > 0)
        found.faults.emplace("some could not be replayed, which 'ordito trace' names");
      if (!found.faults.empty())
        found_.notes.push_back("GPU kernels are not ruled out: " + *found.faults.begin() + ".");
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
    std::set<Preset> cures;
    for (const trace::Kernel& kernel : found_.causes[0].kernels) {
      if (!kernel.variation->preset) return;
      cures.insert(*kernel.variation->preset);
    }
    // The trace is the evidence, and a training job is slow to start.
    if (!passes(cures, 2)) return;
    found_.causes[0].setting = setting_for(cures);
    advise(cures);
  }

  void search() {
    if (blame_kernels()) return try_curing_kernels();
    if (!all_together_cure()) return;
    std::optional<Presets> cure = narrow_down(runs_to_look_);
    // A short trial may have passed by chance.
    if (!cure && passes(together({}, suspects_), runs_to_trust_)) cure = narrow_down(runs_to_trust_);
    if (cure && differs_without(*cure)) blame(*cure);
  }

  bool all_together_cure() {
    if (!suspects_.empty() && trial_of(together({}, suspects_), runs_to_look_).outcome == Outcome::not_made)
      std::erase_if(suspects_, [&](Preset preset) { return trial_of({preset}, 1).outcome == Outcome::not_made; });
    const bool cures = !suspects_.empty() && passes(together({}, suspects_), runs_to_look_);
    // Without PyTorch its preset only seeds Python, which `random` does for any language.
    if (!tally_.imported_torch) std::erase(suspects_, Preset::torch);
    if (cures) return true;
    if (!clock_runner_.empty())
      found_.notes.push_back("The clock is not ruled out: it had to run, since " + clock_runner_ + " kept reading it.");
    if (const Row unreached = tally_.unreached(); tally_.processes > 0 && !unreached.empty())
      found_.notes.push_back("Threads, the clock and the random source are not ruled out in " +
                             render::some_of(unreached) + ", which our library does not reach.");
    if (tally_.processes == 0) {
      found_.notes.emplace_back(
          "Threads, the clock and the random source are not ruled out: the command loaded no library of ours, as when "
          "it is linked statically.");
    } else if (tally_.threads > 0 || tally_.processes > 1) {
      found_.notes.push_back(
          fmt::format("Threads are not ruled out: seeing one CPU, the command still started {} and {}.",
                      counted(tally_.threads, "thread"), counted(tally_.processes - 1, "process", "processes")));
    }
    return false;
  }

  /// Finds the last suspect that is needed by halving, and goes on among those before it until no more is.
  std::optional<Presets> narrow_down(std::size_t runs) {
    Presets needed;
    for (std::span<const Preset> rest = suspects_; !rest.empty();) {
      std::size_t too_few = 0;
      std::size_t enough = rest.size();
      while (enough - too_few > 1) {
        const std::size_t middle = (too_few + enough) / 2;
        (passes(together(needed, rest.first(middle)), runs) ? enough : too_few) = middle;
      }
      needed.insert(rest[too_few]);
      if (passes(needed, runs_to_trust_)) return needed;
      rest = rest.first(too_few);
    }
    return std::nullopt;
  }

  /// A difference that comes and goes would make any preset look like a cure. So would one that settles when any
  /// library is loaded, as an order by address may.
  bool differs_without(const Presets& cure) {
    const bool loads_library = presets::conditions_of(cure, options_.seed).preloads_library(protocol::kLibrary);
    const Trial& trial = make({"none", loads_library ? "only our library, idle" : "no preset", ""},
                              loads_library ? presets::idle_library() : process::Conditions{}, 2 * runs_to_trust_);
    if (trial.outcome == Outcome::equal) {
      found_.notes.push_back(fmt::format("The runs passed with {}, but then also without{}.", presets::list_of(cure),
                                         loads_library
                                             ? ", once a library that does nothing was loaded. The difference comes "
                                               "and goes, or depends on where things lie in memory"
                                             : ": the difference comes and goes"));
    }
    return trial.outcome == Outcome::differs;
  }

  [[nodiscard]] std::string setting_for(Presets presets) const {
    presets.insert(options_.presets.begin(), options_.presets.end());
    const std::string seed = options_.seed.value ? std::to_string(*options_.seed.value) : "-1";
    return fmt::format("ordito exec --preset {}{} --", presets::list_of(presets),
                       options_.seed == presets::kDefaultSeed ? "" : " --seed " + seed);
  }

  void blame(const Presets& cure) {
    for (const Preset preset : cure) {
      const presets::PresetInfo& info = presets::info_of(preset);
      if (found_.causes.empty() || found_.causes.back().id != info.cause)
        found_.causes.push_back({info.cause, info.summary, setting_for(cure), cure.size() > 1});
    }
    advise(cure);
  }

  void advise(const Presets& cure) {
    if (cure.contains(Preset::random)) {
      found_.notes.emplace_back(
          "Under the preset random, keys, tokens and identifiers become predictable, and the same in every job. If the "
          "program makes any, give it a seed of its own instead.");
    }
    const std::vector<std::string> command = command_for(options_, 1, "ordito-out");
    std::string& line = found_.advice.emplace();
    if (options_.directory != ".") line += "cd " + shell_line(std::span(&options_.directory, 1)) + " && ";
    if (command != command_for(options_, 1, "")) line += "mkdir -p ordito-out && ";
    line += setting_for(cure) + " " + shell_line(render::masked(command));
  }

  bool passes(const Presets& presets, std::size_t runs) { return trial_of(presets, runs).outcome == Outcome::equal; }

  /// A trial is made again only to be longer.
  const Trial& trial_of(const Presets& presets, std::size_t runs) {
    const std::string id = presets::list_of(presets);
    for (const Trial& earlier : found_.trials) {
      if (earlier.id == id && (earlier.outcome != Outcome::equal || earlier.runs >= runs)) return earlier;
    }
    const Trial& trial = make({id, id, setting_for(presets)}, conditions_for(presets), runs);
    if (trial.outcome == Outcome::equal && runs > 1 && (!smallest_cure_ || presets.size() < smallest_cure_->size()))
      smallest_cure_ = presets;
    return trial;
  }

  /// It stops at the first run that the user's gate would not pass.
  const Trial& make(Trial trial, const process::Conditions& conditions, std::size_t runs) {
    console_.note(fmt::format("trial {}: up to {} with {}", ++made_, counted(runs, "run"), trial.change));
    const bool is_random = conditions.environment.contains(protocol::kRandom);
    last_was_random_ = last_was_random_ || is_random;
    try {
      SecondGuard guard;
      const Runner::Outcome first = runner_.run(1, conditions, timeout_);
      guard.after_first_run();
      last_was_random_ = is_random;
      if (!first.tally.clock_runner.empty()) clock_runner_ = first.tally.clock_runner;
      if (conditions.cpus == 1 || options_.presets.contains(Preset::threads) || first.tally.imported_torch)
        tally_ = first.tally;
      const fs::path store = runner_.retain(first, "trial");
      trial.outcome = Outcome::equal;
      trial.kind = diff::Kind::identical;
      for (trial.runs = 1; *trial.runs < runs && trial.outcome == Outcome::equal;) {
        console_.progress(trial.change, static_cast<double>(*trial.runs) / static_cast<double>(runs));
        if (++*trial.runs == runs) guard.before_last_run();
        const Runner::Outcome next = runner_.run(*trial.runs, conditions, timeout_);
        if (next.digest == first.digest) continue;
        render::Pictures none;
        const diff::Differences found = diff::compare_folders(store, next.store, gate_, none);
        trial.kind = graver(*trial.kind, found.kind);
        if (found.status != Status::passed) trial.outcome = Outcome::differs;
      }
    } catch (const Error& error) {
      trial = {trial.id, trial.change, trial.setting, Outcome::not_made, {}, {}, error.what()};
    }
    std::erase_if(found_.trials, [&](const Trial& shorter) { return shorter.id == trial.id; });
    return found_.trials.emplace_back(std::move(trial));
  }

  Runner& runner_;
  const Options& options_;
  diff::Options gate_;
  Console& console_;
  std::size_t runs_to_look_;
  std::size_t runs_to_trust_;
  double timeout_;  ///< A preset may make a program hang.
  std::vector<Preset> suspects_;
  presets::Tally tally_;
  std::string clock_runner_;
  Seed secret_ = secret_seed();
  bool last_was_random_ = false;
  std::optional<Presets> smallest_cure_;
  std::size_t made_ = 0;
  Inquiry found_;
};

}  // namespace

Inquiry find_causes(Runner& runner, const Options& options, const Drift& drift, Console& console) {
  return Inquirer(runner, options, drift, console).run();
}

}  // namespace ordito::run
