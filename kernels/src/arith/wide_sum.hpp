// Exact sums as long fixed-point integers. Integer addition is associative, so the order of terms cannot matter.
#pragma once

#include "arith/float_bits.hpp"

namespace ordito::kernels {

/// A value as signed 32-bit digits: digit[i] counts units of 2^(32 * (first + i)).
struct Digits {
  int first;
  i32 digit[3];
};

/// Marks of the non-finite terms that a sum has met. A NaN sets both.
constexpr i32 kPlusInfinity = 1;
constexpr i32 kMinusInfinity = 2;

ORDITO_HD i32 special_marks(double x) {
  if ((bit_cast<u64>(x) << 12) != 0) return kPlusInfinity | kMinusInfinity;
  return x > 0 ? kPlusInfinity : kMinusInfinity;
}

/// Takes the lowest signed digit off `rest`.
ORDITO_HD i32 take_digit(i64& rest) {
  const auto digit = static_cast<i32>(rest);
  rest = (rest >> 32) + (digit < 0 ? 1 : 0);
  return digit;
}

/// The digits of `integer * 2^position`, for a position of at least 0.
ORDITO_HD Digits digits_of(i64 integer, int position) {
  const i64 scale = i64{1} << (position & 31);
  i64 rest = take_digit(integer) * scale;
  const i32 low = take_digit(rest);
  rest += integer * scale;
  const i32 middle = take_digit(rest);
  return {position >> 5, {low, middle, static_cast<i32>(rest)}};
}

/// The digits of a finite x that is a whole multiple of 2^Unit.
template <int Unit>
ORDITO_HD Digits digits_of(double x) {
  if (x == 0) return {};
  const int position = biased_exponent(x) - 1075 - Unit;
  const auto mantissa = static_cast<i64>(((bit_cast<u64>(x) << 12 >> 12) | u64{1} << 52) >> greater(-position, 0));
  return digits_of(x < 0 ? -mantissa : mantissa, greater(position, 0));
}

/// The same for a float in units of 2^-149, which needs only two digits.
template <int Unit>
ORDITO_HD Digits digits_of(float x) {
  static_assert(Unit == -149);
  const int exponent = biased_exponent(x);
  const int position = greater(exponent - 1, 0);
  const auto mantissa = static_cast<i32>((bits_of(x) & 0x7fffff) | (exponent != 0 ? 0x800000 : 0));
  i64 rest = i64{(bits_of(x) & kSignBit) != 0 ? -mantissa : mantissa} * (i64{1} << (position & 31));
  const i32 low = take_digit(rest);
  return {position >> 5, {low, static_cast<i32>(rest), 0}};
}

/// The float32 nearest to (top + a fraction, which is nonzero if `sticky`) * 2^exponent. `top` has its high bit set.
ORDITO_HD u32 round_magnitude(u64 top, int exponent, bool sticky) {
  const int leading = exponent + 63;
  if (leading > 127) return kInfinityBits;
  if (leading < -150) return 0;
  const int dropped = 40 + greater(-126 - leading, 0);
  auto kept = static_cast<u32>(top >> 1 >> (dropped - 1));
  const u64 rest = top << (64 - dropped);
  const u64 half = u64{1} << 63;
  if (rest > half || (rest == half && (sticky || (kept & 1) != 0))) ++kept;
  return (static_cast<u32>(greater(leading + 126, 0)) << 23) + kept;
}

/// An exact sum of multiples of 2^Unit. Each 64-bit limb gathers 32-bit digits, so no carry is needed for 2^32 terms.
/// All bytes zero is the empty sum.
template <int Limbs, int Unit>
struct WideSum {
  static constexpr int kLimbs = Limbs;
  static constexpr int kUnit = Unit;

  i64 limb[Limbs];
  i32 specials;

  ORDITO_HD void add(const Digits& digits) {
    ORDITO_UNROLL
    for (int i = 0; i < 3; ++i) {
      if (digits.digit[i] != 0) fetch_add(&limb[digits.first + i], i64{digits.digit[i]});
    }
  }

  template <class Term>
  ORDITO_HD void add(Term x) {
    if (is_finite(x)) {
      add(digits_of<Unit>(x));
    } else {
      set_bits(&specials, special_marks(x));
    }
  }

  /// Adds to a sum that no other thread sees. Its indices are constants, so a GPU keeps the sum in registers.
  ORDITO_HD void add_private(const Digits& digits) {
    ORDITO_UNROLL
    for (int k = 0; k < Limbs; ++k) {
      const int i = k - digits.first;
      limb[k] += i == 0 ? digits.digit[0] : i == 1 ? digits.digit[1] : i == 2 ? digits.digit[2] : 0;
    }
  }

  ORDITO_HD void merge(const WideSum& other) {
    for (int k = 0; k < Limbs; ++k) limb[k] += other.limb[k];
    specials |= other.specials;
  }

  /// The float32 nearest to the sum divided by `Divisor`, ties to even.
  template <u32 Divisor = 1>
  [[nodiscard]] ORDITO_HD float round() const {
    if (specials == (kPlusInfinity | kMinusInfinity)) return bit_cast<float>(kNanBits);
    if (specials != 0) return bit_cast<float>(kInfinityBits | (specials == kMinusInfinity ? kSignBit : 0));

    u32 word[Limbs];
    const bool negative = magnitude(word);
    u64 remainder = 0;
    u64 top = 0;  // The two words from the first nonzero one down, and the word after them.
    u32 next = 0;
    int taken = 0;
    int leading = 0;
    bool sticky = false;
    ORDITO_UNROLL
    for (int k = Limbs - 1; k >= 0; --k) {
      const u64 dividend = remainder << 32 | word[k];
      const auto quotient = static_cast<u32>(dividend / Divisor);
      remainder = dividend % Divisor;
      if (taken == 0 && quotient == 0) continue;
      if (taken == 0) {
        leading = k;
        top = u64{quotient} << 32;
      } else if (taken == 1) {
        top |= quotient;
      } else if (taken == 2) {
        next = quotient;
      } else {
        sticky |= quotient != 0;
      }
      ++taken;
    }
    const u32 sign = negative ? kSignBit : 0;
    if (taken == 0) return bit_cast<float>(sign);
    const int shift = 64 - bit_length(top);
    sticky |= next != 0 || remainder != 0;
    return bit_cast<float>(sign | round_magnitude(top << shift, Unit + 32 * (leading - 1) - shift, sticky));
  }

  /// Carries the limbs into the words of the absolute value, and says whether the sum is negative.
  ORDITO_HD bool magnitude(u32 (&word)[Limbs]) const {
    i64 carry = 0;
    ORDITO_UNROLL
    for (int k = 0; k < Limbs; ++k) {
      carry += limb[k];
      word[k] = static_cast<u32>(carry);
      carry >>= 32;
    }
    const bool negative = carry < 0;
    u64 one = negative ? 1 : 0;
    ORDITO_UNROLL
    for (int k = 0; k < Limbs; ++k) {
      one += negative ? ~word[k] : word[k];
      word[k] = static_cast<u32>(one);
      one >>= 32;
    }
    return negative;
  }
};

/// Holds 2^32 floats: 277 bits of range and 32 of growth.
using FloatSum = WideSum<10, -149>;
/// Holds 2^35 products of three floats: 831 bits of range and 35 of growth.
using ProductSum = WideSum<28, -447>;

/// A WideSum in 32-bit words, the widest that a GPU's shared memory adds natively. An add that overflows its word sees
/// so in the value returned, and carries. Word k is at `words[k * Stride]`; the last one holds the special marks.
template <class Sum, int Stride>
struct NarrowSum {
  static constexpr int kWords = Sum::kLimbs + 1;

  i32* words;

  template <class Term>
  ORDITO_HD void add(Term x) const {
    if (!is_finite(x)) {
      set_bits(&words[Sum::kLimbs * Stride], special_marks(x));
      return;
    }
    const Digits digits = digits_of<Sum::kUnit>(x);
    constexpr int kDigits = sizeof(Term) == 4 ? 2 : 3;
    i32 carry = 0;
    ORDITO_UNROLL
    for (int i = 0; i < kDigits; ++i) {
      i64 digit = i64{digits.digit[i]} + carry;
      const i32 low = take_digit(digit);
      carry = static_cast<i32>(digit) + add_word(digits.first + i, low);
    }
    for (int k = digits.first + kDigits; carry != 0; ++k) carry = add_word(k, carry);
  }

  /// Moves word k into `sum`.
  ORDITO_HD void flush(int k, Sum& sum) const {
    const i32 word = words[k * Stride];
    if (word == 0) return;
    if (k < Sum::kLimbs) {
      fetch_add(&sum.limb[k], i64{word});
    } else {
      set_bits(&sum.specials, word);
    }
  }

 private:
  /// Returns the carry: -1, 0 or 1.
  [[nodiscard]] ORDITO_HD i32 add_word(int k, i32 digit) const {
    if (digit == 0) return 0;
    const i32 old = fetch_add(&words[k * Stride], digit);
    const auto now = static_cast<i32>(static_cast<u32>(old) + static_cast<u32>(digit));
    if (((old ^ now) & (digit ^ now)) >= 0) return 0;
    return digit < 0 ? -1 : 1;
  }
};

}  // namespace ordito::kernels
