// The arguments that `ordito math` evaluates a function at.
#pragma once

#include "math/functions.hpp"
#include "math/math.hpp"

namespace ordito::math {

struct MathArguments {
  std::vector<float> x;
  std::vector<float> y;
  bool exhaustive = false;  ///< Every float of the range is there.
};

/// From `least` to `most` numbers between separators. `form` says what is expected, for the error.
[[nodiscard]] std::vector<float> parse_floats(std::string text, char separator, std::size_t least, std::size_t most,
                                              const char* form);

/// The point of --at, or a sweep of the range.
[[nodiscard]] MathArguments chosen_arguments(const Options& options);

[[nodiscard]] MathArguments special_arguments(const MathFunction& function, float second);

}  // namespace ordito::math
