// Exact sums into many groups, with one 8-byte atomic a term. Shared by the GPU and its simulation.
//
// Each group has a word that takes almost every term, and gets a FloatSum if it needs one for the rest. A sample of the
// terms picks the kind of word; that affects the speed alone.
#pragma once

#include "arith/random.hpp"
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

/// The items are a mesh's faces, in their order, and each adds a row to each of its corners.
template <class F>
concept SharesCorners = F::kSharesCorners;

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
  std::uint8_t* used_rest;  ///< 0, or the number of the try at which the group found its FloatSum.
  FloatSum* rests;
  /// Null if each group has a FloatSum. Otherwise they are a hash table, and this has the slot of each, plus 1.
  u32* owners;
  u32 rest_count;
  i32* ran_out;  ///< Set if a group found none. The sums must then be made again, fewer at a time.

  [[nodiscard]] ORDITO_HD u32 place_of(u32 slot, u32 attempt) const {
    return owners == nullptr ? slot : static_cast<u32>(multiply_high(mix(u64{slot} << 8 | attempt), rest_count));
  }

  /// The same in all threads; null if there is none.
  [[nodiscard]] ORDITO_HD FloatSum* rest_for(u32 slot) const {
    constexpr u32 kTries = 32;
    for (u32 attempt = 1; attempt <= kTries; ++attempt) {
      const u32 place = place_of(slot, attempt);
      if (owners != nullptr && claim(&owners[place], slot + 1) != slot + 1) continue;
      used_rest[slot] = static_cast<std::uint8_t>(attempt);
      return &rests[place];
    }
    raise_flag(ran_out);
    return nullptr;
  }

 private:
  /// Gives the owner that it has afterwards.
  static ORDITO_HD u32 claim(u32* owner, u32 wanted) {
#ifdef __CUDA_ARCH__
    const u32 found = *owner != 0 ? *owner : atomicCAS(owner, 0, wanted);
    return found != 0 ? found : wanted;
#else
    return *owner = *owner != 0 ? *owner : wanted;
#endif
  }
};

struct GroupSums {
  const GroupMemory* memory;
  Window window;
  WordKind kind;
  Word* words = memory->words;
  const std::uint8_t* used_rest = memory->used_rest;

  /// All the atomics are issued before any of their results is looked at, so that their latencies overlap.
  template <int N>
  ORDITO_HD void add(const Terms<N>& terms) const {
    if (kind != WordKind::float64) {
      ORDITO_UNROLL
      for (int k = 0; k < N; ++k) {
        if (terms.slot[k] == kNoSlot) continue;
        if (i64 units = 0; kind == WordKind::fixed && window.holds(terms.value[k], units)) {
          fetch_add(&words[terms.slot[k]].fixed, units);
        } else {
          add_to_rest(*memory, kind, terms.slot[k], terms.value[k]);
        }
      }
      return;
    }
    add_to_doubles(terms);
  }

  /// For words of float64. A term may be a sum of floats.
  template <int N, class T>
  ORDITO_HD void add_to_doubles(const Terms<N, T>& terms) const {
    double old[N] = {};
    ORDITO_UNROLL
    for (int k = 0; k < N; ++k) {
      if (terms.slot[k] != kNoSlot) old[k] = fetch_add(&words[terms.slot[k]].float64, double{terms.value[k]});
    }
    ORDITO_UNROLL
    for (int k = 0; k < N; ++k) {
      const double error = rounding_error(old[k], terms.value[k], old[k] + terms.value[k]);
      if (is_lost(error)) add_to_rest(*memory, kind, terms.slot[k], error);
    }
  }

  /// What `take` always needs. It is loaded apart, so that the loads of several groups can be in flight.
  struct Peek {
    i64 word;
    bool has_rest;
  };

  [[nodiscard]] ORDITO_HD Peek peek(u32 slot) const {
    if (kind == WordKind::none) return {0, true};
    return {bit_cast<i64>(words[slot]), used_rest[slot] != 0};
  }

  /// Otherwise the word alone is the sum, and fits a double.
  [[nodiscard]] ORDITO_HD bool is_slow(Peek seen) const {
    return seen.has_rest || (kind == WordKind::fixed && (seen.word >= i64{1} << 53 || seen.word <= -(i64{1} << 53)));
  }

  /// Rounds the group's sum and clears its memory.
  template <class T = float>
  [[nodiscard]] ORDITO_HD T take(u32 slot, Peek seen) const {
    return is_slow(seen) ? take_with_rest<T>(*memory, kind, window.unit(), slot) : take_word<T>(slot, seen.word);
  }

  template <class T>
  [[nodiscard]] ORDITO_HD T take_word(u32 slot, i64 word) const {
    if (word != 0) words[slot] = {};
    return rounded<T>(kind == WordKind::float64 ? bit_cast<double>(word)
                                                : static_cast<double>(word) * power_of_two(window.unit()));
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

  // These two stay out of line, so that the usual path is short and keeps to registers.

  static ORDITO_HD_COLD void add_to_rest(const GroupMemory& memory, WordKind kind, u32 slot, double x) {
    if (FloatSum* rest = kind == WordKind::none ? &memory.rests[slot] : memory.rest_for(slot)) rest->add(x);
  }

  template <class T>
  static ORDITO_HD_COLD T take_with_rest(const GroupMemory& memory, WordKind kind, int unit, u32 slot) {
    const auto word = bit_cast<i64>(memory.words[slot]);
    if (word != 0) memory.words[slot] = {};
    FloatSum sum{};
    if (const u32 attempt = memory.used_rest[slot]; attempt != 0 || kind == WordKind::none) {
      const u32 place = memory.place_of(slot, attempt);
      sum = memory.rests[place];
      memory.rests[place] = {};
      memory.used_rest[slot] = 0;
      if (memory.owners != nullptr) memory.owners[place] = 0;
    }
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
