// Numbered checkpoints and time steps: where they start to differ, and how that grows.
#pragma once

#include "diff/diff.hpp"

namespace ordito::diff {

/// Finds the files whose paths differ only in their numbers. Gives the series that differ by more than metadata, and
/// adds a picture of the first few if `pictures` is given.
[[nodiscard]] std::vector<Series> find_series(const std::set<fs::path>& names, const std::vector<FileDifference>& files,
                                              document::Pictures* pictures);

}  // namespace ordito::diff
