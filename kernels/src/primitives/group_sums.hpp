// Exact sums into many groups, with one 8-byte atomic a term. Shared by the GPU and its simulation.
//
// Each group has a word that takes almost every term, and a FloatSum that takes the rest. Only groups that used their
// FloatSum read it in the end. A sample of the terms picks the kind of word; that affects the speed alone.
#pragma once

#include "ordito/exact/detail/elements.hpp"
#include "ordito/exact/detail/window.hpp"

namespace ordito::kernels {

/// The slot of a term that is to be passed over.
constexpr u32 kNoSlot = ~0U;
/// That of a term whose index is bad. The back end then sets the `fault` of the items.
constexpr u32 kBadSlot = kNoSlot - 1;

template <class F>
concept ChecksIndex = requires(F f) {
  f.fault;
};

template <class F>
ORDITO_HD bool is_to_be_added(const F& items, u32 slot) {
  if constexpr (ChecksIndex<F>) {
    if (slot == kBadSlot) [[unlikely]] {
      raise_flag(items.fault);
      return false;
    }
  }
#ifdef __CUDA_ARCH__
  return slot != kNoSlot;  // Only warps are padded.
#else
  return true;
#endif
}

/// What one item of the input adds: `value[i]` to the sum `slot[i]`.
template <int N, class T = float>
struct Terms {
  static constexpr int kCount = N;
  u32 slot[N];
  T value[N];
};

enum class WordKind {
  fixed,    ///< An integer over a window of exponents. The atomic returns nothing, so it costs what a float's does.
  float64,  ///< A double. The atomic returns the old value, from which its rounding error follows.
  none,     ///< The terms span too much for either, and go straight to the FloatSum.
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

  /// All the atomics are issued before any of their results is looked at, so that their latencies overlap.
  template <int N>
  ORDITO_HD void add(const Terms<N>& terms) const {
    if (kind != WordKind::float64) {
      ORDITO_UNROLL
      for (int k = 0; k < N; ++k) {
        if (terms.slot[k] == kNoSlot) continue;
        if (i64 units = 0; kind == WordKind::fixed && window.holds(terms.value[k], units)) {
          fetch_add(&memory.words[terms.slot[k]].fixed, units);
        } else {
          add_to_rest(memory, kind, terms.slot[k], terms.value[k]);
        }
      }
      return;
    }
    double old[N] = {};
    ORDITO_UNROLL
    for (int k = 0; k < N; ++k) {
      if (terms.slot[k] != kNoSlot) old[k] = fetch_add(&memory.words[terms.slot[k]].float64, double{terms.value[k]});
    }
    ORDITO_UNROLL
    for (int k = 0; k < N; ++k) {
      const double error = rounding_error(old[k], terms.value[k], old[k] + terms.value[k]);
      if (is_lost(error)) add_to_rest(memory, kind, terms.slot[k], error);
    }
  }

  /// What `take` always needs. It is loaded apart, so that the loads of several groups can be in flight.
  struct Peek {
    i64 word;
    bool has_rest;
  };

  [[nodiscard]] ORDITO_HD Peek peek(u32 slot) const {
    if (kind == WordKind::none) return {0, true};
    return {bit_cast<i64>(memory.words[slot]), memory.used_rest[slot] != 0};
  }

  /// Rounds the group's sum and clears its memory.
  template <class T = float>
  [[nodiscard]] ORDITO_HD T take(u32 slot, Peek seen) const {
    const i64 word = seen.word;
    if (word != 0) memory.words[slot] = {};
    if (!seen.has_rest && kind == WordKind::float64) return rounded<T>(bit_cast<double>(word));
    // Below 2^53 units the conversion to double is exact.
    if (!seen.has_rest && word < i64{1} << 53 && word > -(i64{1} << 53)) {
      return rounded<T>(static_cast<double>(word) * power_of_two(window.unit()));
    }
    return take_with_rest<T>(memory, kind, window.unit(), slot, word);
  }

 private:
  template <class T>
  static ORDITO_HD T rounded(double sum) {
    if constexpr (kSame<T, float>) {
      return round_exact(sum);
    } else {
      return PairSum{sum, 0}.round<T>();
    }
  }

  // These two stay out of line, and take copies, so that the usual path is short and keeps to registers.

  static ORDITO_HD_COLD void add_to_rest(GroupMemory memory, WordKind kind, u32 slot, double x) {
    if (kind != WordKind::none) memory.used_rest[slot] = 1;
    memory.rests[slot].add(x);
  }

  template <class T>
  static ORDITO_HD_COLD T take_with_rest(GroupMemory memory, WordKind kind, int unit, u32 slot, i64 word) {
    FloatSum sum = memory.rests[slot];
    memory.rests[slot] = {};
    memory.used_rest[slot] = 0;
    if (kind == WordKind::fixed) {
      sum.add_private(digits_of(word, unit - FloatSum::kUnit));
    } else if (const auto x = bit_cast<double>(word); is_finite(x)) {
      sum.add_private(digits_of<FloatSum::kUnit>(x));
    } else {
      sum.specials |= special_marks(x);
    }
    return sum.round<1, T>();
  }
};

}  // namespace ordito::kernels
