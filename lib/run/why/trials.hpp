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

  /// What a trial has shown besides its outcome.
  struct Seen {
    diff::Kind tolerated = diff::Kind::identical;
    presets::Tally tally = {};           ///< Of its first run.
    std::set<std::string> failing = {};  ///< The files that failed the user's gate.
  };

  /// It stops at the first run that fails the gate by a graver kind than is `tolerated`. A trial of the same id is made
  /// again only to be longer, or if another kind is tolerated and that could change its outcome.
  Trial make(Trial trial, const process::Conditions& conditions, std::size_t runs,
             diff::Kind tolerated = diff::Kind::identical);
  [[nodiscard]] const Seen& seen_in(const Trial& trial) const { return seen_.at(trial.id); }

  /// What a trial that passed has changed in the result, if anything: a line on which the plain runs agree, or a file
  /// that is much further from them than they are from each other. A program may count on its threads, or on today's
  /// date.
  [[nodiscard]] std::optional<std::string> change_by(const Trial& trial, const std::vector<Group>& plain) const;

  /// So that what the command leaves on the disk is what it leaves without us.
  void end_plainly();
  [[nodiscard]] bool last_was_random() const { return last_was_random_; }

 private:
  void run(Trial& trial, Seen& seen, const process::Conditions& conditions, std::size_t runs);
  [[nodiscard]] std::optional<std::string> change_in_steady_lines(const fs::path& store, const fs::path& name,
                                                                  const std::vector<Group>& plain) const;

  Runner& runner_;
  const diff::Options& gate_;
  double timeout_;
  std::vector<Trial>& made_;
  Console& console_;
  std::map<std::string, Seen> seen_;                                        ///< By the ids of trials.
  std::map<std::string, std::vector<diff::FileDifference>> against_plain_;  ///< By the ids of trials that passed.
  TemporaryFolder texts_;  ///< A folder for each of those, by its id's digest, with the texts that it changed.
  bool last_was_random_ = false;
  bool last_was_plain_ = true;
  std::size_t count_ = 0;
};

}  // namespace ordito::run
