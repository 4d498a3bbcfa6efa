// Files whose paths differ only in their numbers.
#pragma once

#include "diff/walk.hpp"

namespace ordito::diff {

/// Those in which a file differs by more than metadata. Adds their plots to `pictures`, if that is given.
[[nodiscard]] std::vector<Series> find_series(const Walk& walked, render::Pictures* pictures);

/// As seen from outside the archive that it lies in.
[[nodiscard]] Series within(const std::string& archive, Series series);

}  // namespace ordito::diff
