// Floats of about one size as whole numbers, which an atomic adds exactly and need not return.
#pragma once

#include "float_bits.hpp"

namespace ordito::kernels {

/// The exponents that a 64-bit integer covers.
class Window {
 public:
  /// Leaves room for `terms` terms of up to twice the largest sampled, whose biased exponent is given.
  ORDITO_HD Window(int largest_exponent, u64 terms) {
    const int width = lesser(63 - bit_length(terms), 52);
    unit_ = greater(lesser(largest_exponent, 254) - 125 - width, -149);
    scale_ = power_of_two(-unit_);
    limit_ = power_of_two(width);
  }

  /// Whether x is a whole number of units, and small enough. If so, that number is in `units`.
  ORDITO_HD bool holds(float x, i64& units) const {
    const double scaled = widened(x) * scale_;
    if (!(fabs(scaled) <= limit_)) return false;
    units = static_cast<i64>(scaled);
    return static_cast<double>(units) == scaled;
  }

  [[nodiscard]] ORDITO_HD int unit() const { return unit_; }

 private:
  int unit_;
  double scale_;
  double limit_;
};

}  // namespace ordito::kernels
