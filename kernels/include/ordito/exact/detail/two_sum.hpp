// Float64 additions that lose nothing: what rounding drops is recovered and kept elsewhere.
#pragma once

#include "float_bits.hpp"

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

/// The same for up to 16 floats. If their exponents are within 53 - 24 - 4 of each other they add up without rounding,
/// so only their total needs the care. Otherwise they go to `rest` as they are.
template <int N, class Rest>
ORDITO_HD void add_batch(double& sum, const float (&values)[N], Rest&& rest) {
  static_assert(N <= 16);
  u32 largest = 0;
  u32 least = ~0U;
  double total = 0;
  ORDITO_UNROLL
  for (int k = 0; k < N; ++k) {
    const u32 magnitude = bits_of(values[k]) << 1;
    largest = greater(largest, magnitude);
    least = lesser(least, magnitude - 1);  // Zeros wrap, and drop out.
    total += values[k];
  }
  if (static_cast<int>(largest >> 24) - static_cast<int>(least >> 24) <= 25) return add_exactly(sum, total, rest);
  ORDITO_UNROLL
  for (int k = 0; k < N; ++k) rest.add(values[k]);
}

}  // namespace ordito::kernels
