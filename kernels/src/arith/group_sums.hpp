// Exact sums into many groups, with one 8-byte atomic a term. Shared by the GPU and its simulation.
//
// Each group has a word that takes almost every term, and a FloatSum that takes the rest. Only groups that used their
// FloatSum read it in the end. A sample of the terms picks the kind of word; that affects the speed alone.
#pragma once

#include "arith/two_sum.hpp"
#include "arith/wide_sum.hpp"

namespace ordito::kernels {

/// What one item of the input adds: `value[i]` to the sum `slot[i]`.
template <int N>
struct Terms {
  static constexpr int kCount = N;
  u32 slot[N];
  float value[N];
};

enum class WordKind {
  fixed,    ///< An integer over a window of exponents. The atomic returns nothing, so it costs what a float's does.
  float64,  ///< A double. The atomic returns the old value, from which its rounding error follows.
  none,     ///< The terms span too much for either, and go straight to the FloatSum.
};

/// The exponents that a fixed word covers.
class Window {
 public:
  /// Leaves room for `terms` terms of up to twice the largest sampled, whose biased exponent is given.
  ORDITO_HD Window(int largest_exponent, std::size_t terms) {
    const int width = lesser(63 - bit_length(terms), 52);
    unit_ = greater(lesser(largest_exponent, 254) - 125 - width, -149);
    scale_ = power_of_two(-unit_);
    limit_ = power_of_two(width);
  }

  /// Whether x is a whole number of units, and small enough. If so, that number is in `units`.
  ORDITO_HD bool holds(double x, i64& units) const {
    const double scaled = x * scale_;
    if (!(fabs(scaled) <= limit_)) return false;
    units = static_cast<i64>(scaled);
    return static_cast<double>(units) == scaled;
  }

  [[nodiscard]] ORDITO_HD int unit() const { return unit_; }

 private:
  int unit_;
  double scale_;
  double limit_;
};

/// How a sampled item's terms lie against the largest of the sample.
struct SampleFit {
  bool outside_window = false;
  bool far_below = false;

  template <int N>
  ORDITO_HD SampleFit(const Terms<N>& terms, const Window& window, int largest_exponent) {
    ORDITO_UNROLL
    for (int i = 0; i < N; ++i) {
      i64 units = 0;
      outside_window |= !window.holds(terms.value[i], units);
      far_below |= terms.value[i] != 0 && biased_exponent(terms.value[i]) < largest_exponent - 64;
    }
  }
};

template <int N>
ORDITO_HD int largest_exponent(const Terms<N>& terms) {
  int largest = 0;
  ORDITO_UNROLL
  for (int i = 0; i < N; ++i) {
    if (is_finite(terms.value[i])) largest = greater(largest, biased_exponent(terms.value[i]));
  }
  return largest;
}

/// Chooses from the counts of SampleFit's two marks among `sampled` items.
ORDITO_HD WordKind choose_word(int sampled, int outside_window, int far_below) {
  if (outside_window * 32 <= sampled) return WordKind::fixed;
  return far_below * 2 <= sampled ? WordKind::float64 : WordKind::none;
}

/// Which member is in use follows from the WordKind.
union Word {
  i64 fixed;
  double float64;
};

/// The memory of the groups. It is all zero before the first term, and again after each group has been taken.
struct GroupMemory {
  Word* words;
  FloatSum* rests;
  std::uint8_t* used_rest;
};

struct GroupSums {
  GroupMemory memory;
  Window window;
  WordKind kind;

  struct Rest {
    const GroupSums& sums;
    u32 slot;

    ORDITO_HD void add(double x) const {
      if (sums.kind != WordKind::none) sums.memory.used_rest[slot] = 1;
      sums.memory.rests[slot].add(x);
    }
  };

  [[nodiscard]] ORDITO_HD Rest rest(u32 slot) const { return {*this, slot}; }

  /// x is a float, or an exact sum of floats.
  ORDITO_HD void add(u32 slot, double x) const {
    i64 units = 0;
    if (kind == WordKind::fixed && window.holds(x, units)) {
      fetch_add(&memory.words[slot].fixed, units);
      return;
    }
    if (kind == WordKind::float64) {
      const double old = fetch_add(&memory.words[slot].float64, x);
      x = rounding_error(old, x, old + x);
      if (!is_lost(x)) return;
    }
    rest(slot).add(x);
  }

  /// Rounds the group's sum and clears its memory.
  [[nodiscard]] ORDITO_HD float take(u32 slot) const {
    const auto word = bit_cast<i64>(memory.words[slot]);
    const bool has_rest = kind == WordKind::none || memory.used_rest[slot] != 0;
    memory.words[slot] = {};
    if (!has_rest && kind == WordKind::float64) return round_exact(bit_cast<double>(word));
    // Below 2^53 units the conversion to double is exact.
    if (!has_rest && word < i64{1} << 53 && word > -(i64{1} << 53)) {
      return round_exact(static_cast<double>(word) * power_of_two(window.unit()));
    }
    FloatSum sum = memory.rests[slot];
    memory.rests[slot] = {};
    memory.used_rest[slot] = 0;
    if (kind == WordKind::fixed) {
      sum.add_private(digits_of(word, window.unit() - FloatSum::kUnit));
    } else if (const auto x = bit_cast<double>(word); is_finite(x)) {
      sum.add_private(digits_of<FloatSum::kUnit>(x));
    } else {
      sum.specials |= special_marks(x);
    }
    return sum.round();
  }
};

}  // namespace ordito::kernels
