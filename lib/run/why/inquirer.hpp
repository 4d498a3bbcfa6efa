// The search for causes, as it meets real programs.
#pragma once

#include "run/why/clues.hpp"
#include "run/why/steps.hpp"
#include "run/why/trials.hpp"
#include "run/why/why.hpp"

namespace ordito::run {

class Inquirer {
 public:
  Inquirer(Runner& runner, Result& result, const Drift& drift, Console& console);
  Inquiry run();

 private:
  void note(const std::string& text) { found_.notes.push_back(text); }

  // inquirer.cpp
  [[nodiscard]] bool blame_input();
  void gather_clues();
  void search_host();
  Trial trial_of(const search::Experiment& experiment);
  [[nodiscard]] presets::Choice choice_of(const search::Experiment& experiment) const;
  [[nodiscard]] process::Conditions conditions_for(const search::Experiment& experiment) const;
  [[nodiscard]] std::string setting_for(const search::Experiment& experiment) const;
  [[nodiscard]] bool loads_library(const search::Experiment& experiment) const;

  // kernels.cpp
  trace::Findings traced(const presets::Presets& more, const std::string& purpose);
  /// Says whether a twin gives another result than its kernel.
  bool note_miscured(const trace::Findings& found);
  /// Says whether kernels vary, or are chosen by timing. No preset that only calms the host could help then.
  bool blame_kernels();
  void try_curing_kernels();

  // regions.cpp
  void word_regions();

  // wording.cpp
  void word_finding();
  void word_cure();
  void word_what_is_open();
  [[nodiscard]] std::vector<std::string> unsteady_files() const;
  void advise(const Trial& trial);

  Runner& runner_;
  Result& result_;
  const Options& options_ = result_.options;
  const Drift& drift_;
  Console& console_;
  diff::Options gate_ = options_.diff;
  Inquiry found_;
  Trials trials_{runner_, gate_, drift_.timeout(), found_.trials, console_};
  search::Evidence evidence_;
  Culprits culprits_;
  UnsteadyLines lines_{runner_, result_};
  diff::Kind kind_ = result_.kind;  ///< Of what the steps that drift wrote.
  search::Finding finding_;
  /// The user has not asked for the preset, so no key that a trial makes may be one that others can compute.
  Seed secret_;
  presets::Controls smallest_cure_;
};

}  // namespace ordito::run
