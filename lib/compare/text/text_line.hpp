#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ordito::compare {

/// A line of text as its numbers and the rest.
struct TextLine {
  struct Number {
    double value;
    bool whole;  ///< Written without a point or an exponent.
  };

  /// The words, with a mark for each number and timestamp. Indentation counts; other runs of blanks are one.
  std::string skeleton;
  std::vector<Number> numbers;

  void read(std::string_view line);
};

}  // namespace ordito::compare
