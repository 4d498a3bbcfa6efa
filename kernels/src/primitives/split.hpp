// Floats of about one size as pairs of 32-bit integers, which the atomics of a GPU's shared memory add exactly.
#pragma once

#include "ordito/exact/detail/float_bits.hpp"

namespace ordito::kernels {

/// Adding a constant that is six times the largest power of two in any term leaves a term's upper bits as an integer,
/// and a second constant the next 23.
class Split {
 public:
  /// No more add up without overflow or rounding.
  static constexpr int kMostTerms = 255;

  struct Parts {
    i32 high, low;
    float rest;  ///< What lies below both.
  };

  /// From the bits of the largest term, without its sign.
  explicit ORDITO_HD Split(u32 largest) : top_(greater(largest & 0x7f800000U, kStep)) {}

  /// Otherwise the constant would overflow, or a term is not finite.
  [[nodiscard]] ORDITO_HD bool is_possible() const { return top_ < 0x7d800000U; }

  [[nodiscard]] ORDITO_HD Parts operator()(float x) const {
    const i32 high = cut(x, top_ + kSixTimes);
    const i32 low = cut(x, top_ + kSixTimes - kStep);
    return {high, low, x};
  }

  [[nodiscard]] ORDITO_HD double joined(i32 high, i32 low) const {
    return static_cast<double>(i64{high} * (1 << 23) + low) * power_of_two(static_cast<int>(top_ >> 23) - 127 - 44);
  }

 private:
  static constexpr u32 kSixTimes = 0x01400000;
  static constexpr u32 kStep = 23U << 23;

  static ORDITO_HD i32 cut(float& x, u32 constant) {
    const float sum = x + bit_cast<float>(constant);
    x -= sum - bit_cast<float>(constant);
    return static_cast<i32>(bit_cast<u32>(sum) - constant);
  }

  u32 top_;
};

}  // namespace ordito::kernels
