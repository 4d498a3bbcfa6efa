#include "run/why.hpp"

#include <cmath>
#include <thread>

#include "base/text.hpp"

namespace ordito::run {
namespace {

using process::Conditions;
using process::Control;
using Outcome = Trial::Outcome;

/// So many equal runs would come by chance, at the rate seen without controls, less than once in 10,000 trials.
std::size_t runs_to_trust(const Drift& drift) {
  constexpr double kChance = 1e-4;
  constexpr std::size_t kMost = 1000;
  const double rate = static_cast<double>(drift.largest_group + 1) / static_cast<double>(drift.runs + 2);
  return std::max(drift.runs,
                  std::min(kMost, 1 + static_cast<std::size_t>(std::ceil(std::log(kChance) / std::log(rate)))));
}

class Inquirer {
 public:
  Inquirer(Runner& runner, const Options& options, const Drift& drift, Console& console)
      : runner_(runner),
        options_(options),
        console_(console),
        runs_(runs_to_trust(drift)),
        timeout_(10 + 4 * drift.slowest_seconds * std::thread::hardware_concurrency()) {}

  Inquiry run() {
    std::vector<Control> controls = process::standard_controls();
    if (options_.preset == Preset::none) add_preset_controls(controls);
    std::map<std::string, Control> strongest;  // For each cause, the last control that could be tried.
    for (const Control& control : controls) {
      if (is_blamed(control.id)) continue;
      const Outcome verdict = try_control(control);
      if (verdict == Outcome::equal) blame(control, false);
      if (verdict == Outcome::differs) strongest.insert_or_assign(control.id, control);
    }
    if (found_.causes.empty()) try_together(strongest);
    return found_;
  }

 private:
  /// First without seeds, which tells algorithms that do not repeat from a missing seed.
  void add_preset_controls(std::vector<Control>& controls) const {
    controls.push_back({"gpu-libraries", "the torch preset, no seeds", "PyTorch uses algorithms that do not repeat",
                        "ordito run --preset torch --seed -1 --", runner_.preset().conditions({})});
    if (!options_.seed.value) return;
    controls.push_back({"gpu-libraries", "the torch preset",
                        "a random generator of Python, NumPy or PyTorch has no seed",
                        fmt::format("ordito run --preset torch --seed {} --", *options_.seed.value),
                        runner_.preset().conditions(options_.seed)});
  }

  [[nodiscard]] bool is_blamed(const std::string& id) const {
    return std::any_of(found_.causes.begin(), found_.causes.end(), [&](const Cause& cause) { return cause.id == id; });
  }

  void blame(const Control& control, bool together) {
    found_.causes.push_back({control.id, control.summary, control.setting, together});
  }

  /// The number of the first run that differs from the first, or 0.
  std::size_t first_differing(const Conditions& conditions, std::size_t runs, const std::string& label) {
    SecondGuard guard;
    std::string first;
    for (std::size_t number = 1; number <= runs; ++number) {
      console_.progress(label, static_cast<double>(number - 1) / static_cast<double>(runs));
      if (number == runs) guard.before_last_run();
      const std::string digest = runner_.run(number, conditions, timeout_).digest;
      if (number == 1) {
        first = digest;
        guard.after_first_run();
      }
      if (digest != first) return number;
    }
    return 0;
  }

  Outcome try_control(const Control& control) {
    Trial trial{control.id, control.change, control.setting};
    try {
      if (!control.untried.empty()) fail("{}", control.untried);
      const bool is_preset = control.conditions.environment.contains("PYTHONPATH");
      if (is_preset && !runner_.preset().was_applied()) {
        static_cast<void>(runner_.run(1, control.conditions, timeout_));
        if (!runner_.preset().was_applied()) fail("the command does not import torch");
      }
      const std::size_t differing = first_differing(control.conditions, runs_, "trying " + control.id);
      // A difference that comes and goes, such as a stamp of the minute, would make any control look like a cure.
      if (differing == 0 && first_differing({}, 2 * runs_, "confirming " + control.id) == 0) {
        fail("the runs were equal with it, but then also without it");
      }
      trial.outcome = differing == 0 ? Outcome::equal : Outcome::differs;
      trial.runs = differing == 0 ? runs_ : differing;
    } catch (const Error& error) {
      trial.reason = error.what();
    }
    return found_.trials.emplace_back(std::move(trial)).outcome;
  }

  static Control combined(const std::map<std::string, Control>& controls) {
    Control all{};
    std::vector<std::string> ids;
    for (const auto& [id, control] : controls) {
      all.conditions.add(control.conditions);
      ids.push_back(id);
    }
    all.id = joined(ids, "+");
    all.change = "these together";
    return all;
  }

  /// A program may have several causes at once. If all the controls help, those that are not needed are dropped in
  /// turn.
  void try_together(std::map<std::string, Control> needed) {
    if (needed.size() < 2 || try_control(combined(needed)) != Outcome::equal) return;
    for (const auto all = needed; const auto& [id, control] : all) {
      if (needed.size() == 2) break;
      needed.erase(id);
      if (try_control(combined(needed)) != Outcome::equal) needed.emplace(id, control);
    }
    for (const auto& [id, control] : needed) blame(control, true);
  }

  Runner& runner_;
  const Options& options_;
  Console& console_;
  std::size_t runs_;
  double timeout_;  ///< A control may make a program hang, as a frozen clock does one that waits for it.
  Inquiry found_;
};

}  // namespace

Inquiry find_causes(Runner& runner, const Options& options, const Drift& drift, Console& console) {
  return Inquirer(runner, options, drift, console).run();
}

}  // namespace ordito::run
