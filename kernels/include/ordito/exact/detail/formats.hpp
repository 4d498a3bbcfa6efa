// The floating-point types that terms may have, and the rounding of exact values to each.
#pragma once

#include "float_bits.hpp"

namespace ordito::kernels {

/// Marks of the non-finite terms that a sum has met. A NaN sets both.
constexpr i32 kPlusInfinity = 1;
constexpr i32 kMinusInfinity = 2;

struct Half {
  u16 bits;
};

struct Bfloat {
  u16 bits;
};

/// `kFraction` bits follow the point, and `kExponent` bits hold the exponent.
template <class T>
struct Format {
  using Bits = Either<sizeof(T) == 2, u16, Either<sizeof(T) == 4, u32, u64>>;

  static constexpr int kFraction = kSame<T, Half> ? 10 : kSame<T, Bfloat> ? 7 : sizeof(T) == 4 ? 23 : 52;
  static constexpr int kExponent = 8 * sizeof(T) - 1 - kFraction;
  static constexpr int kBias = (1 << (kExponent - 1)) - 1;
  static constexpr int kLeast = 1 - kBias - kFraction;  ///< The exponent of the least subnormal.
  static constexpr u64 kInfinity = ((u64{1} << kExponent) - 1) << kFraction;

  static ORDITO_HD T of(bool negative, u64 magnitude) {
    return bit_cast<T>(static_cast<Bits>(magnitude | u64{negative} << (8 * sizeof(T) - 1)));
  }

  /// Every NaN is the positive quiet one without a payload.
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
ORDITO_HD double widened(Bfloat x) { return widened(bit_cast<float>(u32{x.bits} << 16)); }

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

/// A value in the type that its terms are computed in: a float, unless it is a double.
ORDITO_HD double working(double x) { return x; }
ORDITO_HD float working(float x) { return x; }
ORDITO_HD float working(Bfloat x) { return bit_cast<float>(u32{x.bits} << 16); }

ORDITO_HD float working(Half x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  return static_cast<float>(widened(x));
#endif
}

/// A value taken apart by its bits, so that no compiler flag or processor mode has a say.
template <class T>
struct Parts {
  ORDITO_HD explicit Parts(T x) {
    using F = Format<T>;
    const u64 bits = bit_cast<typename F::Bits>(x);
    const u64 magnitude = bits & ~(u64{1} << (8 * sizeof(T) - 1));
    const int steps = greater(static_cast<int>(magnitude >> F::kFraction) - 1, 0);
    const auto digits = static_cast<i64>(magnitude - (static_cast<u64>(steps) << F::kFraction));
    integer = bits == magnitude ? digits : -digits;
    exponent = steps + F::kLeast;
    marks = magnitude < F::kInfinity   ? 0
            : magnitude > F::kInfinity ? kPlusInfinity | kMinusInfinity
            : bits == magnitude        ? kPlusInfinity
                                       : kMinusInfinity;
  }

  i64 integer;  ///< The value is integer * 2^exponent, if it has no marks.
  int exponent;
  i32 marks;
};

ORDITO_HD i32 special_marks(double x) { return Parts<double>(x).marks; }

}  // namespace ordito::kernels
