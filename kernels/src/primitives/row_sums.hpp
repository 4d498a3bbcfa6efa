// Sums of a few rows of up to four columns, in a processor's vectors. They are exact for usual terms, and know when
// not.
#pragma once

#include "ordito/exact/detail/elements.hpp"

#ifndef __CUDACC__
namespace ordito::kernels {

template <class T>
class RowSums;

/// Floats of about one size add up in doubles without rounding.
template <>
class RowSums<float> {
  using Floats [[gnu::vector_size(16)]] = float;
  using Words [[gnu::vector_size(16)]] = i32;
  using Doubles [[gnu::vector_size(32)]] = double;

 public:
  ORDITO_HD void add(const float* four) {
    Floats row;
    memcpy(&row, four, sizeof row);
    totals_ += __builtin_convertvector(row, Doubles);
    const Words magnitude = bit_cast<Words>(row) & 0x7fffffff;
    const auto size = bit_cast<Floats>(magnitude);
    const auto below = bit_cast<Floats>(magnitude - 1);  // A zero becomes NaN, and drops out.
    largest_ = size > largest_ ? size : largest_;
    least_ = below < least_ ? below : least_;
  }

  template <int kColumns>
  ORDITO_HD bool give(u32 rows, PairSum (&sums)[kColumns]) const {
    const Words is_near = largest_ * static_cast<float>(rows) < least_ * 0x1p27F;
    if ((is_near[0] & is_near[kColumns / 2] & is_near[kColumns - 1]) == 0) return false;
    ORDITO_UNROLL
    for (int i = 0; i < kColumns; ++i) sums[i] = {totals_[i], 0};
    return true;
  }

 private:
  Doubles totals_{};
  Floats largest_{};
  Floats least_ = Floats{} + HUGE_VALF;
};

/// The rounding errors of doubles of about one size add up without rounding.
template <>
class RowSums<double> {
  using Two [[gnu::vector_size(16)]] = double;
  using Words [[gnu::vector_size(16)]] = i64;

 public:
  ORDITO_HD void add(const double* four) {
    ORDITO_UNROLL
    for (int half = 0; half < 2; ++half, four += 2) {
      Two x;
      memcpy(&x, four, sizeof x);
      const Two high = high_[half] + x;
      const Two part = high - high_[half];
      const Two error = (high_[half] - (high - part)) + (x - part);
      const Two low = low_[half] + error;
      lost_[half] |= bit_cast<Words>(low - low_[half] - error) | bit_cast<Words>(low - error - low_[half]);
      high_[half] = high;
      low_[half] = low;
    }
  }

  template <int kColumns>
  ORDITO_HD bool give(u32 /*rows*/, PairSum (&sums)[kColumns]) const {
    i64 lost = 0;
    ORDITO_UNROLL
    for (int i = 0; i < kColumns; ++i) lost |= lost_[i / 2][i % 2];
    if (static_cast<u64>(lost) << 1 != 0) return false;
    ORDITO_UNROLL
    for (int i = 0; i < kColumns; ++i) sums[i] = {high_[i / 2][i % 2], low_[i / 2][i % 2]};
    return true;
  }

 private:
  Two high_[2] = {};
  Two low_[2] = {};
  Words lost_[2] = {};
};

}  // namespace ordito::kernels
#endif
