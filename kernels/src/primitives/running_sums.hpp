// The exact scan. A stretch of values is tried in one double with a margin, then in two doubles that know how much they
// have lost. If even those cannot tell how some sum rounds, all is done again in long integers.
#pragma once

#include "primitives/sum.hpp"
#include "task.hpp"

namespace ordito::kernels {

/// A sum that lies within about `slack` of high + low.
struct BoundedSum {
  double high;
  double low;
  double slack;

  ORDITO_HD void add(double x) {
    const double old = high;
    high = old + x;
    const double error = rounding_error(old, x, high);
    if (error != 0) add_low(error);
  }

  ORDITO_HD void add(const BoundedSum& other) {
    add(other.high);
    if (other.low != 0) add_low(other.low);
    slack += other.slack;
  }

  /// Says whether `nearest` is sure. Only sums of doubles can overflow on their way.
  template <class T>
  ORDITO_HD bool decide(T& nearest) const {
    const double margin = slack == 0 ? 0 : 2 * slack + fabs(low) * 0x1p-51;
    nearest = PairSum{high, low - margin}.round<T>();
    if (!is_finite(high) || !is_finite(low)) return sizeof(T) < 8;
    return slack == 0 || have_same_bits(nearest, PairSum{high, low + margin}.round<T>());
  }

 private:
  ORDITO_HD void add_low(double x) {
    const double old = low;
    low = old + x;
    slack += fabs(rounding_error(old, x, low));
  }
};

struct JoinBounded {
  ORDITO_HD BoundedSum operator()(BoundedSum a, const BoundedSum& b) const {
    a.add(b);
    return a;
  }
};

/// Neighbouring values, which a GPU's thread keeps in registers. Zeros fill the last one.
template <class T>
struct Stretch {
  static constexpr int kLength = sizeof(T) == 8 ? 16 : 32;

  T item[kLength];

  ORDITO_HD void add_to(BoundedSum& sum) const {
    if constexpr (sizeof(T) == 8) {
      ORDITO_UNROLL
      for (const double x : item) sum.add(x);
    } else {
      ORDITO_UNROLL
      for (int first = 0; first < kLength; first += 16) {
        float batch[16];
        ORDITO_UNROLL
        for (int k = 0; k < 16; ++k) batch[k] = working(item[first + k]);
        double total = 0;
        add_batch(total, batch, sum);
        sum.add(total);
      }
    }
  }

  /// Raises `*doubt` if one of them is not sure.
  [[nodiscard]] ORDITO_HD Stretch running_sums(const BoundedSum& before, i32* doubt) const {
    if constexpr (sizeof(T) == 8) {
      return in_two_doubles(before, doubt);
    } else {
      float largest = 0;
      ORDITO_UNROLL
      for (const T x : item) largest = greater(largest, fabsf(working(x)));
      // Each of the 34 additions errs by at most 2^-53 of the largest sum.
      const double margin =
          (fabs(before.high) + fabs(before.low) + kLength * widened(largest)) * 0x1p-47 + 2 * before.slack;
      double least = before.high + (before.low - margin);
      double most = before.high + (before.low + margin);
      Stretch sums;
      bool is_sure = true;
      ORDITO_UNROLL
      for (int k = 0; k < kLength; ++k) {
        least += widened(item[k]);
        most += widened(item[k]);
        sums.item[k] = nearest(least);
        is_sure &= have_same_bits(sums.item[k], nearest(most));
      }
      return is_sure && is_finite(least) ? sums : out_of_line(*this, before, doubt);
    }
  }

 private:
  static ORDITO_HD T nearest(double x) {
    if constexpr (kSame<T, float>) {
      return narrowed(x);
    } else {
      return PairSum{x, 0}.round<T>();
    }
  }

  [[nodiscard]] ORDITO_HD Stretch in_two_doubles(BoundedSum sum, i32* doubt) const {
    [[maybe_unused]] constexpr int kUnrolled = sizeof(T) == 8 ? kLength : 1;
    Stretch sums;
    bool is_sure = true;
    ORDITO_UNROLL_UP_TO(kUnrolled)
    for (int k = 0; k < kLength; ++k) {
      sum.add(widened(item[k]));
      is_sure &= sum.decide(sums.item[k]);
    }
    if (!is_sure) raise_flag(doubt);
    return sums;
  }

  static ORDITO_HD_COLD Stretch out_of_line(Stretch values, BoundedSum before, i32* doubt) {
    return values.in_two_doubles(before, doubt);
  }
};

template <class T>
struct LongScan {
  const T* values;
  T* out;
  std::size_t count;
  const i32* doubt;
  LongSum<T>* strips;
  std::size_t each;  ///< The values of a strip.

  [[nodiscard]] ORDITO_HD std::size_t end_of(std::size_t strip) const { return lesser(count, (strip + 1) * each); }
};

template <class T>
struct SumStrip : LongScan<T> {
  ORDITO_HD void operator()(std::size_t strip) const {
    if (*this->doubt == 0) return;
    LongSum<T> sum{};
    for (std::size_t i = strip * this->each; i < this->end_of(strip); ++i) sum.add(this->values[i]);
    this->strips[strip] = sum;
  }
};

/// Leaves in each strip the sum of those before it. An item is a limb, or after those the marks.
template <class T>
struct CarryStrips : LongScan<T> {
  static constexpr std::size_t kLimbs = LongSum<T>::Wide::kLimbs;

  ORDITO_HD void operator()(std::size_t item) const {
    if (*this->doubt == 0) return;
    i64 before = 0;
    for (std::size_t strip = 0; strip * this->each < this->count; ++strip) {
      auto& wide = this->strips[strip].wide;
      const i64 through = item < kLimbs ? before + wide.limb[item] : before | wide.specials;
      if (item < kLimbs) {
        wide.limb[item] = before;
      } else {
        wide.specials = static_cast<i32>(before);
      }
      before = through;
    }
  }
};

template <class T>
struct WriteStrip : LongScan<T> {
  ORDITO_HD void operator()(std::size_t strip) const {
    if (*this->doubt == 0) return;
    LongSum<T> sum = this->strips[strip];
    for (std::size_t i = strip * this->each; i < this->end_of(strip); ++i) {
      sum.add(this->values[i]);
      this->out[i] = sum.round();
    }
  }
};

/// `quick(values, count, out, doubt)` is the back end's way through the stretches. It also clears the doubt first.
template <class T, class Backend, class Quick>
void scan_array(Backend& backend, const ScanJob& job, const Quick& quick) {
  constexpr std::size_t kMostStrips = 1 << 14;
  const std::size_t count = job.arrays.count();
  if (count == 0) return;
  if (job.mode == Mode::ordinary) {
    const AnyElement<T> any(job.arrays.values, nullptr);
    return with_ordinary_output<T>(backend, job.arrays, [&](TermOf<T>* sums) { backend.scan(count, any, sums); });
  }
  const auto* values = static_cast<const T*>(job.arrays.values.data);
  auto* const out = static_cast<T*>(job.arrays.out.data);
  i32* const doubt = backend.template scratch<i32>(1);
  quick(values, count, out, doubt);
  const std::size_t length = greater<std::size_t>(divide_up(count, kMostStrips), 256);
  const std::size_t strips = divide_up(count, length);
  const LongScan<T> scan{values, out, count, doubt, backend.template scratch<LongSum<T>>(strips), length};
  backend.for_each(strips, SumStrip<T>{scan});
  backend.for_each(CarryStrips<T>::kLimbs + 1, CarryStrips<T>{scan});
  backend.for_each(strips, WriteStrip<T>{scan});
}

}  // namespace ordito::kernels
