// Float64 additions that lose nothing: what rounding drops is recovered and kept elsewhere.
#pragma once

#include "arith/float_bits.hpp"

namespace ordito::kernels {

/// The exact value of (a + b) - sum, where `sum` is the rounded a + b (Knuth's TwoSum). NaN if the sum is not finite.
ORDITO_HD double rounding_error(double a, double b, double sum) {
  const double b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

/// Whether a rounding error must be kept. A sum that has become NaN or infinite is already its own answer.
ORDITO_HD bool is_lost(double error) { return fabs(error) > 0; }

/// Adds x to `sum`, and what that loses to `rest`. Floats within 2^29 of the sum lose nothing, so that is rare.
template <class Rest>
ORDITO_HD void add_exactly(double& sum, double x, Rest&& rest) {
  const double old = sum;
  sum = old + x;
  const double error = rounding_error(old, x, sum);
  if (is_lost(error)) rest.add(error);
}

}  // namespace ordito::kernels
