// Questions about floats, answered from their bits so that no compiler flag can change the answer.
#pragma once

#include "host_device.hpp"

namespace ordito::kernels {

constexpr u32 kSignBit = 0x80000000U;
constexpr u32 kInfinityBits = 0x7f800000U;
constexpr u32 kNanBits = 0x7fc00000U;

ORDITO_HD u32 bits_of(float x) { return bit_cast<u32>(x); }
ORDITO_HD int biased_exponent(float x) { return static_cast<int>((bits_of(x) >> 23) & 0xff); }
ORDITO_HD int biased_exponent(double x) { return static_cast<int>((bit_cast<u64>(x) >> 52) & 0x7ff); }
ORDITO_HD bool is_finite(float x) { return biased_exponent(x) != 0xff; }
ORDITO_HD bool is_finite(double x) { return biased_exponent(x) != 0x7ff; }
ORDITO_HD bool is_nan(float x) { return (bits_of(x) & ~kSignBit) > kInfinityBits; }
ORDITO_HD bool is_nan(double x) { return bit_cast<u64>(x) << 1 > u64{0x7ff} << 53; }

/// Processors disagree on the bits of the NaN that they make.
ORDITO_HD float with_one_nan(float x) { return is_nan(x) ? bit_cast<float>(kNanBits) : x; }
ORDITO_HD double with_one_nan(double x) { return is_nan(x) ? bit_cast<double>(u64{0xfff} << 51) : x; }

/// 2^exponent, for exponents of normal doubles.
ORDITO_HD double power_of_two(int exponent) { return bit_cast<double>(static_cast<u64>(exponent + 1023) << 52); }

/// The position of x among all floats in order. Both zeros are 0.
ORDITO_HD i64 rank_of(float x) {
  const i64 magnitude = bits_of(x) & ~kSignBit;
  return (bits_of(x) & kSignBit) != 0 ? -magnitude : magnitude;
}

ORDITO_HD i64 rank_of(double x) {
  const auto magnitude = static_cast<i64>(bit_cast<u64>(x) << 1 >> 1);
  return bit_cast<i64>(x) < 0 ? -magnitude : magnitude;
}

ORDITO_HD float float_of_rank(i64 rank) {
  return bit_cast<float>(rank < 0 ? static_cast<u32>(-rank) | kSignBit : static_cast<u32>(rank));
}

/// The steps from one float to the other. Neither may be NaN.
template <class T>
ORDITO_HD u64 ulps_between(T a, T b) {
  return static_cast<u64>(greater(rank_of(a), rank_of(b))) - static_cast<u64>(lesser(rank_of(a), rank_of(b)));
}

/// Rounds a sum that float64 holds exactly: zero is +0, and there is one NaN.
ORDITO_HD float round_exact(double sum) { return with_one_nan(narrowed(sum + 0.0)); }

}  // namespace ordito::kernels
