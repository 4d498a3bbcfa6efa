// The arguments that `ordito math` evaluates a function at.
#pragma once

#include "math/functions.hpp"
#include "math/math.hpp"

namespace ordito::commands {

struct MathArguments {
  std::vector<float> x;
  std::vector<float> y;
  bool exhaustive = false;  ///< Every float of the range is there.
};

/// The point of --at, or a sweep of the range.
[[nodiscard]] MathArguments chosen_arguments(const MathFunction& function, const MathOptions& options);

[[nodiscard]] MathArguments special_arguments(const MathFunction& function, float second);

}  // namespace ordito::commands
