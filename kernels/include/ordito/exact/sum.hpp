// An exact sum in place of a float or a double that a loop adds to.
//
//     ordito::exact::Sum<double> sum;
//     #pragma omp parallel for reduction(+ : sum)
//     for (int i = 0; i < count; ++i) sum += term(i);
//     const double total = sum.value();
//
// The value is the exact sum, rounded once: the bits of ordito::sum, for any order and number of threads, and under any
// compiler flags. It needs C++17 and no library.
#pragma once

#include "detail/elements.hpp"

namespace ordito::exact {

/// One thread adds to it at a time. It takes 5 KB, or 41 KB for doubles, so many sums are better kept in an
/// Accumulator.
template <class T>
class Sum {
  static_assert(kernels::kSame<T, float> || kernels::kSame<T, double>);
  using Format = kernels::Format<T>;
  using Wide = typename kernels::LongSum<T>::Wide;
  using Word = kernels::u64;

 public:
  /// The terms of one sign and exponent share a bin, in which their bits add up as integers.
  ORDITO_HD Sum& operator+=(T term) {
    const Word bits = kernels::bit_cast<typename Format::Bits>(term);
    const Word bin = bits >> Format::kFraction;
    bits_[bin] += bits;
    if (++counts_[bin] == kRoom) empty(bin);
    return *this;
  }

  ORDITO_HD Sum& operator-=(T term) { return *this += -term; }

  ORDITO_HD Sum& operator+=(const Sum& other) {
    rest_.merge(other.whole());
    return *this;
  }

  /// An empty sum gives +0. NaN and infinities propagate as in IEEE addition.
  [[nodiscard]] ORDITO_HD T value() const { return whole().template round<1, T>(); }

 private:
  static constexpr Word kExponents = Word{1} << Format::kExponent;
  static constexpr kernels::u16 kRoom = 1024;  ///< So many significands fit in 63 bits.

  ORDITO_HD void add_bin(Word bin, Wide& to) const {
    const Word fractions = bits_[bin] - counts_[bin] * (bin << Format::kFraction);
    const Word exponent = bin % kExponents;
    const bool is_negative = bin >= kExponents;
    if (exponent == kExponents - 1) {
      if (fractions != 0 || !is_negative) to.specials |= kernels::kPlusInfinity;
      if (fractions != 0 || is_negative) to.specials |= kernels::kMinusInfinity;
      return;
    }
    const Word ones = exponent == 0 ? 0 : Word{counts_[bin]} << Format::kFraction;
    const auto size = static_cast<kernels::i64>(fractions + ones);
    const kernels::Digits digits =
        kernels::digits_of(is_negative ? -size : size, exponent == 0 ? 0 : static_cast<int>(exponent) - 1);
    for (int i = 0; i < 3; ++i) to.limb[digits.first + i] += digits.digit[i];
  }

  ORDITO_HD_COLD void empty(Word bin) {
    add_bin(bin, rest_);
    bits_[bin] = counts_[bin] = 0;
  }

  [[nodiscard]] ORDITO_HD_COLD Wide whole() const {
    Wide sum = rest_;
    for (Word bin = 0; bin < 2 * kExponents; ++bin) {
      if (counts_[bin] != 0) add_bin(bin, sum);
    }
    return sum;
  }

  Word bits_[2 * kExponents] = {};
  kernels::u16 counts_[2 * kExponents] = {};
  Wide rest_{};
};

#ifdef _OPENMP
#pragma omp declare reduction(+ : Sum <float>, Sum <double> : omp_out += omp_in)
#endif

}  // namespace ordito::exact
