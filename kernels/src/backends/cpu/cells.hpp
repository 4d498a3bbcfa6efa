// The sums of a scatter on the CPU. A cell has one owner at a time; different cells may be used at once.
#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include "backends/host.hpp"
#include "ordito/exact/detail/elements.hpp"

namespace ordito::kernels {

template <class T>
class OrdinaryCells {
 public:
  using Value = T;
  static constexpr bool kIsExact = false;

  OrdinaryCells(HostBackend& backend, std::size_t count) : sums_(backend.zeroed_scratch<T>(count)) {}

  /// Gives a function that adds a value to a cell, counted from `first`.
  [[nodiscard]] auto adder(std::size_t first) {
    return [sums = sums_ + first](u32 cell, T x) { sums[cell] += x; };
  }

  void merge(std::size_t cell, std::size_t from) { sums_[cell] += sums_[from]; }
  template <class Out>
  [[nodiscard]] Out round(std::size_t cell) const {
    return sums_[cell];
  }
  [[nodiscard]] static std::size_t transient_bytes() { return 0; }

 private:
  T* sums_;
};

/// Long sums for those few cells that need one.
template <class Sum>
class Rests {
 public:
  Rests(HostBackend& backend, std::size_t count) : tickets_(backend.zeroed_scratch<u32>(count)) {}

  [[nodiscard]] bool has(std::size_t cell) const { return tickets_[cell] != 0; }

  Sum& operator[](std::size_t cell) {
    u32& ticket = tickets_[cell];
    if (ticket == 0) {
      const auto added = sums_.push_back(Sum{});
      ticket = static_cast<u32>(added - sums_.begin()) + 1;
    }
    return sums_[ticket - 1];
  }

  void merge(std::size_t cell, std::size_t from) {
    if (has(from)) (*this)[cell].merge((*this)[from]);
  }

  [[nodiscard]] std::size_t bytes() const { return sums_.size() * sizeof(Sum); }

 private:
  u32* tickets_;
  tbb::concurrent_vector<Sum> sums_;
};

/// For floats: a double for each cell, and a rest for what that has had to round.
class ExactCells {
 public:
  using Value = float;
  static constexpr bool kIsExact = true;

  ExactCells(HostBackend& backend, std::size_t count)
      : sums_(backend.zeroed_scratch<double>(count)), rests_(backend, count) {}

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
    rests_.merge(cell, from);
  }

  template <class T>
  [[nodiscard]] T round(std::size_t cell) {
    if (!rests_.has(cell)) return PairSum{sums_[cell], 0}.round<T>();
    FloatSum sum = rests_[cell];
    sum.add(sums_[cell]);
    return sum.round<1, T>();
  }

  [[nodiscard]] std::size_t transient_bytes() const { return rests_.bytes(); }

 private:
  /// False for a NaN, which makes it one branch where != takes two.
  static bool differ(double a, double b) { return a < b || a > b; }

  ORDITO_HD_COLD void keep_error(const double* sum, double old, double x) {
    const double error = rounding_error(old, x, *sum);
    if (is_lost(error)) rests_[static_cast<std::size_t>(sum - sums_)].add(error);
  }

  double* sums_;
  Rests<FloatSum> rests_;
};

/// For doubles: two for each cell. A term that those cannot take exactly goes to the rest as it is.
class DoubleCells {
 public:
  using Value = double;
  static constexpr bool kIsExact = true;

  DoubleCells(HostBackend& backend, std::size_t count)
      : sums_(backend.zeroed_scratch<PairSum>(count)), rests_(backend, count) {}

  [[nodiscard]] auto adder(std::size_t first) {
    return [this, sums = sums_ + first](u32 cell, double x) {
      const PairSum old = sums[cell];
      const double high = old.high + x;
      const double error = rounding_error(old.high, x, high);
      const double low = old.low + error;
      // As for floats, but a NaN must fail.
      if (std::abs(low - old.low - error) + std::abs(low - error - old.low) == 0) [[likely]] {
        sums[cell] = {high, low};
      } else {
        keep(sums + cell, x);
      }
    };
  }

  void merge(std::size_t cell, std::size_t from) {
    adder(cell)(0, sums_[from].high);
    adder(cell)(0, sums_[from].low);
    rests_.merge(cell, from);
  }

  template <class T>
  [[nodiscard]] T round(std::size_t cell) {
    if (!rests_.has(cell)) return sums_[cell].round<T>();
    Sum sum = rests_[cell];
    sum.add(sums_[cell].high);
    sum.add(sums_[cell].low);
    return sum.round<1, T>();
  }

  [[nodiscard]] std::size_t transient_bytes() const { return rests_.bytes(); }

 private:
  using Sum = LongSum<double>::Wide;

  ORDITO_HD_COLD void keep(const PairSum* sum, double x) { rests_[static_cast<std::size_t>(sum - sums_)].add(x); }

  PairSum* sums_;
  Rests<Sum> rests_;
};

}  // namespace ordito::kernels
