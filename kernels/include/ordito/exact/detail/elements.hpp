// Exact sums of terms of any type: a quick one that knows when it has lost something, and a long one that never does.
#pragma once

#include "two_sum.hpp"
#include "wide_sum.hpp"

namespace ordito::kernels {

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
    for (int i = 0; i < 3; ++i) wide.limb[digits.first + i] += digits.digit[i];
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

}  // namespace ordito::kernels
