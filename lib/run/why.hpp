// `run --why`: finds the conditions under which a command's outputs stop differing.
#pragma once

#include "run/runner.hpp"

namespace ordito::commands {

/// What the runs without any control showed.
struct Drift {
  std::size_t runs;
  std::size_t largest_group;
  double slowest_seconds;
};

/// Gives "causes" and "trials".
[[nodiscard]] Json find_causes(Runner& runner, const RunOptions& options, const Drift& drift, Console& console);

}  // namespace ordito::commands
