// `run --why`: finds the conditions under which a command's outputs stop differing.
#pragma once

#include "run/runner.hpp"

namespace ordito::run {

/// What the runs without any control showed.
struct Drift {
  std::size_t runs;
  std::size_t largest_group;
  double slowest_seconds;
};

[[nodiscard]] Inquiry find_causes(Runner& runner, const Options& options, const Drift& drift, Console& console);

}  // namespace ordito::run
