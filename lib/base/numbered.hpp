// Paths that differ only in their numbers are a series.
#pragma once

#include <string>
#include <vector>

namespace ordito {

struct NumberedName {
  /// The digits of an extension such as .h5 are no number, and those of .001 are.
  explicit NumberedName(const std::string& path);

  /// The same for paths with the same numbers.
  [[nodiscard]] std::string joined_numbers() const;

  std::string pattern;  ///< With # for each number.
  /// Each with its count of digits first, so that numbers of any length sort.
  std::vector<std::pair<std::size_t, std::string>> numbers;
};

}  // namespace ordito
