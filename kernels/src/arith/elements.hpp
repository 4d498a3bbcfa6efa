// The floating-point types that arrays may have, and the rounding of exact values to each.
#pragma once

#include <type_traits>

#include "arith/two_sum.hpp"
#include "arith/wide_sum.hpp"

namespace ordito::kernels {

struct Half {
  std::uint16_t bits;
};

struct Bfloat {
  std::uint16_t bits;
};

/// `kFraction` bits follow the point, and `kExponent` bits hold the exponent.
template <class T>
struct Format {
  static constexpr int kFraction = std::is_same_v<T, Half>     ? 10
                                   : std::is_same_v<T, Bfloat> ? 7
                                   : sizeof(T) == 4            ? 23
                                                               : 52;
  static constexpr int kExponent = 8 * sizeof(T) - 1 - kFraction;
  static constexpr int kBias = (1 << (kExponent - 1)) - 1;
  static constexpr u64 kInfinity = ((u64{1} << kExponent) - 1) << kFraction;

  static ORDITO_HD T of(bool negative, u64 magnitude) {
    using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::conditional_t<sizeof(T) == 4, u32, u64>>;
    return bit_cast<T>(static_cast<Bits>(magnitude | u64{negative} << (8 * sizeof(T) - 1)));
  }

  /// `marks` are those of `special_marks`. Every NaN is the positive quiet one without a payload.
  static ORDITO_HD T special(i32 marks) {
    return of(marks == kMinusInfinity,
              marks == (kPlusInfinity | kMinusInfinity) ? kInfinity | u64{1} << (kFraction - 1) : kInfinity);
  }

  /// The nearest to top * 2^exponent, ties to even. The high bit of `top` is set, and its low bit if any below it is.
  static ORDITO_HD T nearest(bool negative, u64 top, int exponent) {
    const int leading = exponent + 63;
    if (leading > kBias) return of(negative, kInfinity);
    if (leading < -kBias - kFraction) return of(negative, 0);
    const int dropped = 63 - kFraction + greater(1 - kBias - leading, 0);
    const u64 kept = top >> 1 >> (dropped - 1);
    const bool up = (top << (64 - dropped) | (kept & 1)) > u64{1} << 63;
    return of(negative, (static_cast<u64>(greater(leading + kBias - 1, 0)) << kFraction) + kept + (up ? 1 : 0));
  }
};

ORDITO_HD double widened(double x) { return x; }
ORDITO_HD double widened(float x) { return x; }
ORDITO_HD double widened(Bfloat x) { return bit_cast<float>(u32{x.bits} << 16); }

ORDITO_HD double widened(Half x) {
#ifdef __CUDA_ARCH__
  double wide;
  asm("cvt.f64.f16 %0, %1;" : "=d"(wide) : "h"(x.bits));
  return wide;
#else
  const u64 magnitude = x.bits & 0x7fff;
  const u64 rest = (u64{x.bits} >> 15 << 63) | magnitude << 42;
  // In the place of a double's fields it is too small by the difference of the biases, subnormal or not.
  return magnitude >= 0x7c00 ? bit_cast<double>(rest | u64{0x7ff} << 52) : bit_cast<double>(rest) * 0x1p1008;
#endif
}

/// A sum in two doubles, which is exact unless its terms span about a hundred bits. It knows when it is not.
struct PairSum {
  double high;
  double low;  ///< NaN once it has lost something.

  ORDITO_HD void add(double x) {
    const double old = high;
    high = old + x;
    const double error = rounding_error(old, x, high);
    if (error != 0) add_low(error);
  }

  ORDITO_HD void add(const PairSum& other) {
    add(other.high);
    if (other.low != 0) add_low(other.low);
  }

  /// Sums of the narrow types cannot overflow a double, so their infinities and NaN are the answer.
  template <class T>
  [[nodiscard]] ORDITO_HD bool decides() const {
    return is_finite(low) || (sizeof(T) < 8 && !is_finite(high));
  }

  template <class T>
  [[nodiscard]] ORDITO_HD T round() const {
    if (!is_finite(high)) return Format<T>::special(special_marks(high));
    const double sum = high + low + 0.0;
    if constexpr (sizeof(T) == 8) {
      return sum;
    } else {
      // Rounding to odd keeps what a second rounding needs to know.
      u64 bits = bit_cast<u64>(sum);
      const double error = low == 0 ? 0 : rounding_error(high, low, sum);
      if (error != 0 && (bits & 1) == 0) bits += (error > 0) == (sum > 0) ? 1 : ~u64{0};
      if constexpr (sizeof(T) == 4) return static_cast<float>(bit_cast<double>(bits));
      if (sum == 0) return {};
      return Format<T>::nearest(sum < 0, bits << 11 | u64{1} << 63,
                                biased_exponent(bit_cast<double>(bits)) - 1023 - 63);
    }
  }

 private:
  ORDITO_HD void add_low(double x) {
    const double old = low;
    low = old + x;
    if (rounding_error(old, x, low) != 0) low = bit_cast<double>(~u64{0});
  }
};

/// A sum of any values of T. It is slow, and for those that a PairSum does not decide.
template <class T>
struct LongSum {
  /// A double has 2,098 bits of range.
  using Wide = std::conditional_t<sizeof(T) == 8, WideSum<69, -1074>, FloatSum>;

  Wide wide;

  ORDITO_HD void add(T term) {
    const double x = widened(term);
    if (!is_finite(x)) {
      wide.specials |= special_marks(x);
      return;
    }
    const auto subnormal = static_cast<i64>(bit_cast<u64>(x) << 1 >> 1);
    const Digits digits =
        biased_exponent(x) == 0 ? digits_of(x < 0 ? -subnormal : subnormal, 0) : digits_of<Wide::kUnit>(x);
    for (int i = 0; i < 3; ++i) wide.limb[digits.first + i] += digits.digit[i];
  }

  /// Other threads may add to `total` at the same time.
  ORDITO_HD void add_to(LongSum& total) const {
    for (int k = 0; k < Wide::kLimbs; ++k) {
      if (wide.limb[k] != 0) shared_add(&total.wide.limb[k], wide.limb[k]);
    }
    if (wide.specials != 0) shared_or(&total.wide.specials, wide.specials);
  }

  [[nodiscard]] ORDITO_HD T round() const {
    if (wide.specials != 0) return Format<T>::special(wide.specials);
    u32 word[Wide::kLimbs];
    const bool negative = wide.magnitude(word);
    int leading = Wide::kLimbs - 1;
    while (leading >= 0 && word[leading] == 0) --leading;
    if (leading < 0) return {};
    const int shift = 32 - bit_length(word[leading]);
    const u64 next = leading >= 2 ? u64{word[leading - 2]} << shift : 0;
    u64 top = (u64{word[leading]} << 32 | (leading >= 1 ? word[leading - 1] : 0)) << shift | next >> 32;
    u32 below = static_cast<u32>(next);
    for (int k = 0; k < leading - 2; ++k) below |= word[k];
    if (below != 0) top |= 1;
    return Format<T>::nearest(negative, top, Wide::kUnit + 32 * (leading - 1) - shift);
  }
};

}  // namespace ordito::kernels
