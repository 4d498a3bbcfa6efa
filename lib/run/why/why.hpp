// `run --why`: finds the step that drifts, and the conditions under which it stops.
#pragma once

#include "run/baseline.hpp"

namespace ordito::run {

/// How long the runs took without any control.
struct Drift {
  double slowest_seconds = 0;
  double mean_seconds = 0;

  /// A preset may make a program hang.
  [[nodiscard]] double timeout() const {
    return 10 + 4 * slowest_seconds * static_cast<double>(process::usable_cpus());
  }
};

/// For runs that fail against each other. An interrupt ends the search, and what is known by then is returned. Adds to
/// the result's pictures.
[[nodiscard]] Inquiry find_causes(Runner& runner, Result& result, const Drift& drift, Console& console);

/// For --each, where the runs of the first value agree.
[[nodiscard]] Inquiry blame_values(const Result& result);

/// For runs that agree with each other, but not with a baseline that may come from another machine.
[[nodiscard]] Inquiry find_causes_elsewhere(Runner& runner, const Result& result, const Drift& drift,
                                            Baseline& baseline, Console& console);

}  // namespace ordito::run
