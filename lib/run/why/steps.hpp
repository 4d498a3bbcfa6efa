// Finds the programs of a command that wrote other bytes from equal inputs.
#pragma once

#include "process/record.hpp"
#include "run/runner.hpp"

namespace ordito::run {

struct Culprits {
  std::vector<Step> steps;  ///< From the earliest.
  std::string only;         ///< Chooses them; empty where that would be the whole command.
  bool is_order = false;    ///< The steps under one wrote the same bytes in another order.
  /// Steps whose inputs differed as well, each with what chooses it. One of them may drift by itself.
  std::vector<std::pair<Step, std::string>> heirs;
  std::optional<Json> graph;
  std::vector<std::string> notes;
  bool may_have_threads = true;
  std::vector<process::Step> seen;  ///< What the steps that drift did; if none is named, all of them.
};

/// Follows runs until two fail the gate, but no more than `most_runs`.
[[nodiscard]] Culprits find_steps(Runner& runner, const Result& result, const diff::Options& gate,
                                  std::size_t most_runs, double timeout, Console& console);

}  // namespace ordito::run
