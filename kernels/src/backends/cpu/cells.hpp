// The sums of a scatter on the CPU. A cell has one owner at a time; different cells may be used at once.
#pragma once

#include <utility>
#include <vector>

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

  [[nodiscard]] const void* address_of(std::size_t cell) const { return sums_ + cell; }
  void merge(std::size_t cell, std::size_t from) { sums_[cell] += sums_[from]; }
  void round(std::size_t cell, T& out) const { out = sums_[cell]; }

 private:
  T* sums_;
};

/// A sum of floats in a double.
struct FloatHead {
  using Value = float;

  double high;

  /// Gives what rounding has dropped to `lose`, which is rare.
  template <class Lose>
  ORDITO_HD void add(double x, const Lose& lose) {
    const double old = high;
    const double sum = high = old + x;
    // Taking the larger operand off a sum is exact, so one of these shows any rounding.
    if (differ(sum - old, x) || differ(sum - x, old)) [[unlikely]]
      lose(rounding_error(old, x, sum));
  }

  [[nodiscard]] PairSum pair() const { return {high, 0}; }

  template <class T>
  [[nodiscard]] T round_with(double tail) const {
    return PairSum{high, tail}.round<T>();
  }

 private:
  /// False for a NaN, which makes it one branch where != takes two.
  static bool differ(double a, double b) { return a < b || a > b; }
};

/// A sum of doubles in two. One that is not finite loses a NaN.
struct DoubleHead {
  using Value = double;

  double high;
  double low;

  template <class Lose>
  ORDITO_HD void add(double x, const Lose& lose) {
    const DoubleHead upper = sum_of(high, x);
    const DoubleHead lower = sum_of(low, upper.low);
    *this = {upper.high, lower.high};
    if (bit_cast<u64>(lower.low) << 1 != 0) lose(lower.low);
  }

  [[nodiscard]] PairSum pair() const { return {high, low}; }

  /// The nearest to a sum of three, by rounding to odd (Boldo and Melquiond, 2008).
  template <class T>
  [[nodiscard]] T round_with(double tail) const {
    const DoubleHead lower = sum_of(low, tail);
    const DoubleHead upper = sum_of(high, lower.high);
    const DoubleHead rest = sum_of(upper.low, lower.low);
    return upper.high + rounded_to_odd(rest.high, rest.low) + 0.0;
  }

 private:
  static ORDITO_HD DoubleHead sum_of(double a, double b) { return {a + b, rounding_error(a, b, a + b)}; }
};

/// Each cell has a head, which is exact for most. What that drops goes to a tail, which knows how far off it may be.
/// Where even that cannot tell how a sum rounds, the terms are gone through again for a long integer.
template <class Head>
class ExactCells {
 public:
  using Value = typename Head::Value;
  static constexpr bool kIsExact = true;

  ExactCells(HostBackend& backend, std::size_t count)
      : heads_(backend.zeroed_scratch<Head>(count)),
        states_(backend.zeroed_scratch<State>(count)),
        tails_(backend.scratch<Tail>(count)) {}

  [[nodiscard]] auto adder(std::size_t first) {
    return [heads = heads_ + first, states = states_ + first, tails = tails_ + first](u32 cell, double x) {
      heads[cell].add(x, [&](double lost) { tail_of(states[cell], tails[cell]).add(lost); });
    };
  }

  [[nodiscard]] const void* address_of(std::size_t cell) const { return heads_ + cell; }

  void merge(std::size_t cell, std::size_t from) {
    const PairSum head = heads_[from].pair();
    for (const double part : {head.high, head.low}) adder(cell)(0, part);
    if (states_[from] == State::in_head) return;
    Tail& tail = tail_of(states_[cell], tails_[cell]);
    tail.add(tails_[from].sum);
    tail.sizes += tails_[from].sizes;
  }

  /// A cell in doubt is left for `settle`, since the old value of `out` may be one of its terms.
  template <class T>
  ORDITO_HD void round(std::size_t cell, T& out) {
    const Head& head = heads_[cell];
    if (states_[cell] == State::in_head) {
      out = head.pair().template round<T>();
      return;
    }
    const Tail& tail = tails_[cell];
    const double margin = tail.sizes * 0x1p-50;  // Each add erred by at most 2^-53 of its result.
    const T least = head.template round_with<T>(tail.sum - margin);
    const T most = head.template round_with<T>(tail.sum + margin);
    if (!have_same_bits(least, most) || (sizeof(T) == 8 && !is_finite(widened(least)))) {
      states_[cell] = State::in_doubt;
      return raise_flag(&has_doubts_);
    }
    out = least;
  }

  /// `again` calls its argument with the cell and the value of every term. Gives the bytes of memory that it took.
  template <class T, class Again>
  std::size_t settle(std::size_t count, T* out, const Again& again) {
    if (has_doubts_ == 0) return 0;
    std::vector<u32> places(count);
    u32 doubts = 0;
    for (std::size_t cell = 0; cell < count; ++cell) places[cell] = states_[cell] == State::in_doubt ? ++doubts : 0;
    std::vector<LongSum<T>> sums(doubts);
    again([&](u32 cell, Value x) {
      if (places[cell] != 0) sums[places[cell] - 1].add(x);
    });
    for (std::size_t cell = 0; cell < count; ++cell) {
      if (places[cell] != 0) out[cell] = sums[places[cell] - 1].round();
    }
    return count * sizeof(u32) + doubts * sizeof(LongSum<T>);
  }

 private:
  enum class State : u8 { in_head, with_tail, in_doubt };

  struct Tail {
    double sum;
    double sizes;  ///< Of all the values that `sum` has had.

    void add(double x) {
      sum += x;
      sizes += std::abs(sum);
    }
  };

  /// Tails are not cleared beforehand, so that the memory of those that go unused is never touched.
  static ORDITO_HD Tail& tail_of(State& state, Tail& tail) {
    if (std::exchange(state, State::with_tail) == State::in_head) tail = {};
    return tail;
  }

  Head* heads_;
  State* states_;
  Tail* tails_;
  i32 has_doubts_ = 0;
};

}  // namespace ordito::kernels
