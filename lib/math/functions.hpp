// What `ordito math` knows of each function: its right answers and its documented errors.
#pragma once

#include <string>
#include <vector>

#include "math_forms.hpp"

namespace ordito::math {

struct MathFunction {
  const char* name;
  kernels::math::Function function;
  const char* standard_name;
  const char* intrinsic_name;
  const char* standard_bound;  ///< From the CUDA 13.0 programming guide.
  const char* intrinsic_bound;
  float low, high;   ///< The range when none is given.
  float second = 0;  ///< The second argument when none is given; 0 if there is none.
};

[[nodiscard]] const std::vector<MathFunction>& math_functions();
[[nodiscard]] const MathFunction& math_function_named(const std::string& name);

/// The float32 nearest to each true value, by MPFR.
[[nodiscard]] std::vector<float> correctly_rounded(kernels::math::Function function, std::span<const float> x,
                                                   std::span<const float> y);

}  // namespace ordito::math
