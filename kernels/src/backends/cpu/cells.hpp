// The sums of a scatter on the CPU. A cell has one owner at a time; different cells may be used at once.
#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include "backends/host.hpp"
#include "ordito/exact/detail/two_sum.hpp"
#include "ordito/exact/detail/wide_sum.hpp"

namespace ordito::kernels {

template <class T>
class OrdinaryCells {
 public:
  using Value = T;

  OrdinaryCells(HostBackend& backend, std::size_t count) : sums_(backend.zeroed_scratch<T>(count)) {}

  /// Gives a function that adds a value to a cell, counted from `first`.
  [[nodiscard]] auto adder(std::size_t first) {
    return [sums = sums_ + first](u32 cell, T x) { sums[cell] += x; };
  }

  void merge(std::size_t cell, std::size_t from) { sums_[cell] += sums_[from]; }
  [[nodiscard]] T round(std::size_t cell) const { return sums_[cell]; }
  [[nodiscard]] static std::size_t transient_bytes() { return 0; }

 private:
  T* sums_;
};

/// A double for each cell, and a FloatSum for those few whose double has had to round.
class ExactCells {
 public:
  using Value = float;

  ExactCells(HostBackend& backend, std::size_t count)
      : sums_(backend.zeroed_scratch<double>(count)), tickets_(backend.zeroed_scratch<u32>(count)) {}

  [[nodiscard]] auto adder(std::size_t first) {
    return [this, sums = sums_ + first](u32 cell, double x) {
      const double old = sums[cell];
      const double sum = sums[cell] = old + x;
      // Taking the larger operand off a sum is exact, so one of these shows any rounding.
      if (differ(sum - old, x) || differ(sum - x, old)) [[unlikely]] {
        keep_error(sums + cell, old, x);
      }
    };
  }

  void merge(std::size_t cell, std::size_t from) {
    adder(cell)(0, sums_[from]);
    if (tickets_[from] != 0) rest(cell).merge(rest(from));
  }

  [[nodiscard]] float round(std::size_t cell) {
    if (tickets_[cell] == 0) return round_exact(sums_[cell]);
    FloatSum sum = rest(cell);
    sum.add(sums_[cell]);
    return sum.round();
  }

  [[nodiscard]] std::size_t transient_bytes() const { return rests_.size() * sizeof(FloatSum); }

 private:
  /// False for a NaN, which makes it one branch where != takes two.
  static bool differ(double a, double b) { return a < b || a > b; }

  ORDITO_HD_COLD void keep_error(const double* sum, double old, double x) {
    const double error = rounding_error(old, x, *sum);
    if (is_lost(error)) rest(static_cast<std::size_t>(sum - sums_)).add(error);
  }

  FloatSum& rest(std::size_t cell) {
    u32& ticket = tickets_[cell];
    if (ticket == 0) {
      const auto added = rests_.push_back(FloatSum{});
      ticket = static_cast<u32>(added - rests_.begin()) + 1;
    }
    return rests_[ticket - 1];
  }

  double* sums_;
  u32* tickets_;
  tbb::concurrent_vector<FloatSum> rests_;
};

}  // namespace ordito::kernels
