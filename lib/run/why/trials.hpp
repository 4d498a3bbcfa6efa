// Series of runs under changed conditions, each judged by the user's gate.
#pragma once

#include "run/runner.hpp"

namespace ordito::run {

/// The first line of an error, and the last that the program printed.
[[nodiscard]] std::string one_line(const Error& error);

class Trials {
 public:
  Trials(Runner& runner, const diff::Options& gate, double timeout, std::vector<Trial>& made, Console& console)
      : runner_(runner), gate_(gate), timeout_(timeout), made_(made), console_(console) {}

  /// It stops at the first run that fails. A trial of the same id is made again only to be longer.
  Trial make(Trial trial, const process::Conditions& conditions, std::size_t runs);

  /// From now on, a run passes also if it differs by no graver kind than this.
  void tolerate(diff::Kind kind);

  /// What a trial that passed has changed in the result, if anything: a line on which the plain runs agree, or a file
  /// that is much further from them than they are from each other. A program may count on its threads, or on today's
  /// date.
  [[nodiscard]] std::optional<std::string> change_by(const Trial& trial, const std::vector<Group>& plain) const;

  /// So that what the command leaves on the disk is what it leaves without us.
  void end_plainly();
  [[nodiscard]] bool last_was_random() const { return last_was_random_; }

  /// Of the last trial's first run.
  [[nodiscard]] const presets::Tally& tally() const { return tally_; }
  /// The files that failed the user's gate in the last trial.
  [[nodiscard]] const std::set<std::string>& failing() const { return failing_; }

 private:
  void run(Trial& trial, const process::Conditions& conditions, std::size_t runs);
  [[nodiscard]] std::optional<std::string> change_in_steady_lines(const fs::path& store, const fs::path& name,
                                                                  const std::vector<Group>& plain) const;

  Runner& runner_;
  const diff::Options& gate_;
  double timeout_;
  std::vector<Trial>& made_;
  Console& console_;
  diff::Kind tolerated_ = diff::Kind::identical;
  std::set<std::string> stale_;  ///< Ids of trials that were judged more strictly.
  presets::Tally tally_;
  std::set<std::string> failing_;
  std::map<std::string, std::vector<diff::FileDifference>> against_plain_;  ///< By the ids of trials that passed.
  TemporaryFolder texts_;  ///< A folder for each of those, by its id's digest, with the texts that it changed.
  bool last_was_random_ = false;
  bool last_was_plain_ = true;
  std::size_t count_ = 0;
};

}  // namespace ordito::run
