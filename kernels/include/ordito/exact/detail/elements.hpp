// Exact sums of terms of any type: a quick one that knows when it has lost something, and a long one that never does.
#pragma once

#include "two_sum.hpp"
#include "wide_sum.hpp"

namespace ordito::kernels {

template <class T>
ORDITO_HD bool have_same_bits(T a, T b) {
  return bit_cast<typename Format<T>::Bits>(a) == bit_cast<typename Format<T>::Bits>(b);
}

/// Of the two doubles around sum + error, the one whose last bit is set. That keeps what a second rounding needs to
/// know.
ORDITO_HD double rounded_to_odd(double sum, double error) {
  const u64 bits = bit_cast<u64>(sum);
  const u64 is_inexact = error != 0 ? 1 : 0;
  const u64 is_beyond = (bits ^ bit_cast<u64>(error)) >> 63;
  return bit_cast<double>((bits - (is_inexact & is_beyond)) | is_inexact);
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

  /// The same, for terms so wide that no branch could be predicted.
  ORDITO_HD void add_wide(double x) {
    const double old = high;
    high = old + x;
    add_low(rounding_error(old, x, high));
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
    if constexpr (sizeof(T) == 4) {
      if (low == 0 && high == high) return narrowed(high + 0.0);  // NOLINT(misc-redundant-expression): not NaN
    }
    if (!is_finite(high)) return Format<T>::special(special_marks(high));
    const double sum = high + low + 0.0;
    if constexpr (sizeof(T) == 8) {
      return sum;
    } else {
      const u64 bits = bit_cast<u64>(rounded_to_odd(sum, low == 0 ? 0 : rounding_error(high, low, sum)));
      if constexpr (sizeof(T) == 4) return narrowed(bit_cast<double>(bits));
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

/// A sum of any values of T, in integers alone. It is slow, and for what a PairSum does not decide.
template <class T>
struct LongSum {
  /// A double has 2,098 bits of range.
  using Wide = Either<sizeof(T) == 8, WideSum<69, -1074>, FloatSum>;

  Wide wide;

  /// A term is a T, or a double that is a sum of them.
  template <class Term>
  ORDITO_HD void add(Term term) {
    const Parts<Term> parts(term);
    wide.specials |= parts.marks;
    if (parts.marks != 0) return;
    const Digits digits = digits_of<Wide::kUnit>(parts);
    for (int i = 0; i < 3; ++i) {
      if (digits.digit[i] != 0) wide.limb[digits.first + i] += digits.digit[i];
    }
  }

  /// Other threads may do the same at the same time.
  template <class Term>
  ORDITO_HD void add_shared(Term term) {
    const Parts<Term> parts(term);
    if (parts.marks != 0) return shared_or(&wide.specials, parts.marks);
    wide.add_shared(digits_of<Wide::kUnit>(parts));
  }

  [[nodiscard]] ORDITO_HD T round() const { return wide.template round<1, T>(); }
};

/// Whether 2^63 doubles of this size could overflow their sum, which would then not be the exact one's infinity.
ORDITO_HD bool may_overflow_sums(double x) { return biased_exponent(x) > 1023 + 959; }

template <class T>
ORDITO_HD_COLD T rounded_slowly(double high, double low, const LongSum<T>* rest, T old) {
  LongSum<T> sum = rest != nullptr ? *rest : LongSum<T>{};
  sum.add(high);
  sum.add(low);
  sum.add(old);
  return sum.round();
}

/// The nearest to high + low + *rest + old, where `rest` may be null. A host's compiler flags have no say in it.
template <class T>
ORDITO_HD T rounded_sum(double high, double low, const LongSum<T>* rest, T old) {
#ifdef __CUDA_ARCH__
  PairSum sum{high, 0};
  sum.add(low);
  sum.add(widened(old));
  if (rest == nullptr && sum.decides<T>()) return sum.round<T>();
#endif
  return rounded_slowly(high, low, rest, old);
}

}  // namespace ordito::kernels
