// Files whose paths differ only in their numbers.
#pragma once

#include "diff/walk.hpp"

namespace ordito::diff {

/// The path with # for each number. The digits of an extension such as .h5 are none, and those of .001 are.
[[nodiscard]] std::string pattern_of(const fs::path& path);
/// Those numbers, in a text that is the same for paths with the same ones.
[[nodiscard]] std::string numbers_of(const fs::path& path);

/// Those in which a file differs by more than metadata. Adds their plots to `pictures`, if that is given.
[[nodiscard]] std::vector<Series> find_series(const Walk& walked, render::Pictures* pictures);

/// As seen from outside the archive that it lies in.
[[nodiscard]] Series within(const std::string& archive, Series series);

}  // namespace ordito::diff
