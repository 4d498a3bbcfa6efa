// Exact sums as long fixed-point integers. Integer addition is associative, so the order of terms cannot matter.
#pragma once

#include "formats.hpp"

namespace ordito::kernels {

/// A value as signed 32-bit digits: digit[i] counts units of 2^(32 * (first + i)).
struct Digits {
  int first;
  i32 digit[3];
};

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

/// The digits of a finite value that is a whole multiple of 2^Unit.
template <int Unit, class T>
ORDITO_HD Digits digits_of(const Parts<T>& parts) {
  if (parts.integer == 0) return {};
  const int position = parts.exponent - Unit;
  return digits_of(parts.integer >> greater(-position, 0), greater(position, 0));
}

template <int Unit>
ORDITO_HD Digits digits_of(double x) {
  return digits_of<Unit>(Parts<double>(x));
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

/// An exact sum of multiples of 2^Unit. Each 64-bit limb gathers 32-bit digits, so no carry is needed for 2^32 terms.
/// All bytes zero is the empty sum.
template <int Limbs, int Unit>
struct WideSum {
  static constexpr int kLimbs = Limbs;
  static constexpr int kUnit = Unit;
  static constexpr int kUnrolled = Limbs <= 28 ? Limbs : 1;  ///< A longer sum would not fit in registers.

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

  /// As `add`, but atomic on the host too.
  ORDITO_HD void add_shared(const Digits& digits) {
    for (int i = 0; i < 3; ++i) {
      if (digits.digit[i] != 0) shared_add(&limb[digits.first + i], i64{digits.digit[i]});
    }
  }

  /// Other threads may add to `total` at the same time.
  ORDITO_HD void add_to(WideSum& total) const {
    for (int k = 0; k < Limbs; ++k) {
      if (limb[k] != 0) shared_add(&total.limb[k], limb[k]);
    }
    if (specials != 0) shared_or(&total.specials, specials);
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

  /// The T nearest to the sum divided by `Divisor`, ties to even.
  template <u32 Divisor = 1, class T = float>
  [[nodiscard]] ORDITO_HD T round() const {
    if (specials != 0) return Format<T>::special(specials);

    u32 word[Limbs];
    const bool negative = magnitude(word);
    u64 remainder = 0;
    u64 top = 0;  // The two words from the first nonzero one down, and the word after them.
    u32 next = 0;
    int taken = 0;
    int leading = 0;
    bool sticky = false;
    ORDITO_UNROLL_UP_TO(kUnrolled)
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
    if (taken == 0) return Format<T>::of(negative, 0);
    const int shift = 64 - bit_length(top);
    const u64 below = u64{next} << shift;
    sticky |= static_cast<u32>(below) != 0 || remainder != 0;
    return Format<T>::nearest(negative, top << shift | below >> 32 | (sticky ? 1 : 0),
                              Unit + 32 * (leading - 1) - shift);
  }

  /// Carries the limbs into the words of the absolute value, and says whether the sum is negative.
  ORDITO_HD bool magnitude(u32 (&word)[Limbs]) const {
    i64 carry = 0;
    ORDITO_UNROLL_UP_TO(kUnrolled)
    for (int k = 0; k < Limbs; ++k) {
      carry += limb[k];
      word[k] = static_cast<u32>(carry);
      carry >>= 32;
    }
    const bool negative = carry < 0;
    u64 one = negative ? 1 : 0;
    ORDITO_UNROLL_UP_TO(kUnrolled)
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
      set_bits(&words[Sum::kLimbs * Stride], Parts<Term>(x).marks);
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
    const i32 old = in_any_order(fetch_add(&words[k * Stride], digit));
    const auto now = static_cast<i32>(static_cast<u32>(old) + static_cast<u32>(digit));
    if (((old ^ now) & (digit ^ now)) >= 0) return 0;
    return digit < 0 ? -1 : 1;
  }
};

}  // namespace ordito::kernels
