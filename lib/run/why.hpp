// `run --why`: finds the conditions under which a command's outputs stop differing.
#pragma once

#include "run/runner.hpp"

namespace ordito::run {

/// What the runs without any control showed.
struct Drift {
  std::size_t runs;
  std::size_t most_alike;  ///< The most runs that passed against one another.
  double slowest_seconds;
};

/// An interrupt ends the search, and what is known by then is returned.
[[nodiscard]] Inquiry find_causes(Runner& runner, const Options& options, const Drift& drift, Console& console);

}  // namespace ordito::run
