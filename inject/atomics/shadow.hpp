// Where a kernel's adds wait until it ends. GPUs run this, and tests run it on threads.
//
// A table leads from a page of the program's memory to a double for each of its words. That double's rounding errors go
// to a second one, and those of the second to a long integer. All come from one pool, when they are first needed.
#pragma once

#include "atomics/abi.hpp"
#include "ordito/exact/detail/elements.hpp"

namespace ordito::atomics {

using namespace kernels;

enum Type : u32 { kHalf, kBfloat, kFloat, kDouble };

constexpr int kPageBits = 14;
/// Unused words of the pool hold -0, which no sum of terms gives.
constexpr u64 kUnused = u64{1} << 63;

ORDITO_HD u32 size_bits(u32 type) { return type < kFloat ? 1 : type; }
ORDITO_HD u32 slots_of(u32 type) { return 1U << (kPageBits - size_bits(type)); }
ORDITO_HD u32 slot_of(u64 address, u32 type) {
  return (static_cast<u32>(address) % (1U << kPageBits)) >> size_bits(type);
}
ORDITO_HD u64 key_of(u64 address, u32 type) { return address >> kPageBits << kPageBits | type; }

template <class Use>
ORDITO_HD void with_type(u32 type, const Use& use) {
  type == kHalf ? use(Half{}) : type == kBfloat ? use(Bfloat{}) : type == kFloat ? use(0.0F) : use(0.0);
}

template <class T>
ORDITO_HD T* at(u64 address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

ORDITO_HD u64 fresh(const u64* cell) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile u64*>(cell);
#else
  return __atomic_load_n(cell, __ATOMIC_SEQ_CST);
#endif
}

/// Returns what it held.
template <class Bits>
ORDITO_HD Bits swap_if(Bits* cell, Bits expected, Bits wanted) {
#ifdef __CUDA_ARCH__
  using Native = Either<sizeof(Bits) == 8, unsigned long long, Bits>;
  return atomicCAS(reinterpret_cast<Native*>(cell), Native{expected}, Native{wanted});
#else
  __atomic_compare_exchange_n(cell, &expected, wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
#endif
}

/// Replaces a value with `change(value)` at one stroke, and returns the old one.
template <class T, class Change>
ORDITO_HD T update(T* word, const Change& change) {
  using Bits = typename Format<Either<kSame<T, u64>, double, T>>::Bits;
  auto* const cell = reinterpret_cast<Bits*>(word);
  for (Bits seen = *cell;;) {
    const Bits found = swap_if(cell, seen, bit_cast<Bits>(change(bit_cast<T>(seen))));
    if (found == seen) return bit_cast<T>(seen);
    seen = found;
  }
}

ORDITO_HD double add_atomically(u64 cell, double x) {
#ifdef __CUDA_ARCH__
  double old;
  asm volatile("atom.global.add.f64 %0, [%1], %2;" : "=d"(old) : "l"(cell), "d"(x) : "memory");
  return old;
#else
  return update(at<double>(cell), [x](double old) { return old + x; });
#endif
}

/// On a GPU it also drops what the multiprocessor has cached of the table.
ORDITO_HD void fence() {
#ifdef __CUDA_ARCH__
  __threadfence();
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

ORDITO_HD void pause() {
#ifdef __CUDA_ARCH__
  __nanosleep(100);
#endif
}

/// An entry of the table, which is all zero while it is free. The others are addresses in the pool.
struct alignas(32) Page {
  u64 key;
  u64 high;   ///< A double for each word.
  u64 low;    ///< Another.
  u64 rests;  ///< The address of a LongSum for each word.
};

// What a cell for an address holds while one thread finds memory for it, and if there was none.
constexpr u64 kBusy = 1;
constexpr u64 kRefused = 2;

ORDITO_HD bool is_address(u64 cell) { return static_cast<i64>(cell) > static_cast<i64>(kRefused); }

struct Shadow {
  static constexpr u64 kGates = 256;

  Page* table;
  u64 mask;   ///< The table's size less 1. It has more entries than the pool has room for pages.
  u32* list;  ///< Of the entries in use.
  u64* pool;
  u64 capacity;

  // All zero between kernels.
  i64 used;
  i64 pages;
  u64 is_full;
  u64 rounded_early;
  u32 finished_blocks;
  i64 moving[kGates];  ///< Threads that have taken a sum out, and not yet added it to its word.

  /// The address of the double for a word, or 0 if the pool is used up.
  ORDITO_HD u64 high_of(u64 address, u32 type) {
    Page* page = page_of(address, type);
    const u64 high = page == nullptr ? 0 : claim(&page->high, slots_of(type), false);
    return high == 0 ? 0 : high + u64{8} * slot_of(address, type);
  }

  /// Keeps what the word's double could not take.
  ORDITO_HD void keep(u64 address, u32 type, double x) {
    Page* page = page_of(address, type);
    if (page == nullptr) return;
    const u32 slot = slot_of(address, type);
    if (!may_overflow_sums(x)) {
      const u64 low = claim(&page->low, slots_of(type), false);
      if (low == 0) return;
      const double old = add_atomically(low + u64{8} * slot, x);
      x = rounding_error(old, x, old + x);
      if (x == 0) return;
    }
    const u64 rests = claim(&page->rests, slots_of(type), false);
    const u64 rest = rests == 0 ? 0 : claim(at<u64>(rests) + slot, limbs_of(type) + 1, true);
    if (rest != 0) type == kDouble ? at<LongSum<double>>(rest)->add_shared(x) : at<LongSum<float>>(rest)->add_shared(x);
  }

  /// Comes before a plain access that may follow adds to the same bytes, and moves their sums into place.
  ORDITO_HD void before_access(u64 address, u32 bytes) {
    for (u64 i = address >> kPageBits, tried = 0; tried <= mask; i += kStep, ++tried) {
      const Page& page = table[i & mask];
      const u64 key = fresh(&page.key);
      if (key == 0) return;
      if (key >> kPageBits != address >> kPageBits) continue;
      const auto type = static_cast<u32>(key & 3);
      for (u32 slot = slot_of(address, type); slot <= slot_of(address + bytes - 1, type); ++slot)
        move_early(page, key, slot);
    }
  }

  /// Once the kernel has ended: adds a sum to its word, rounding once, and leaves its part of the pool unused. Kernels
  /// on other streams may be adding to the word too.
  template <class T>
  static ORDITO_HD void round(const Page& page, u32 slot) {
    const u64 high = take(page.high, slot);
    const u64 low = take(page.low, slot);
    const u64 rest = take(page.rests, slot);
    if (high == kUnused && low == kUnused && rest == kUnused) return;
    const auto* sum = is_address(rest) ? at<LongSum<T>>(rest) : nullptr;
    update(at<T>(page.key & ~u64{3}) + slot,
           [&](T old) { return rounded_sum(bit_cast<double>(high), bit_cast<double>(low), sum, old); });
    for (u32 k = 0; sum != nullptr && k < sizeof(LongSum<T>) / 8; ++k) at<u64>(rest)[k] = kUnused;
  }

 private:
  /// Neighbouring pages take neighbouring entries, so one whose entry is taken looks far away. It is odd.
  static constexpr u64 kStep = 0x9e3779b1;

  static ORDITO_HD u32 limbs_of(u32 type) { return type == kDouble ? LongSum<double>::Wide::kLimbs : FloatSum::kLimbs; }

  static ORDITO_HD u64 take(u64 block, u32 slot) {
    const u64 word = is_address(block) ? at<u64>(block)[slot] : kUnused;
    if (word != kUnused) at<u64>(block)[slot] = kUnused;
    return word;
  }

  ORDITO_HD Page* page_of(u64 address, u32 type) {
    const u64 key = key_of(address, type);
    for (u64 i = address >> kPageBits;; i += kStep) {
      Page& page = table[i & mask];
      u64 seen = fresh(&page.key);
      if (seen == key) return &page;
      if (fresh(&is_full) != 0) return nullptr;
      if (seen == 0) seen = swap_if(&page.key, u64{0}, key);
      if (seen == 0) list[shared_add(&pages, i64{1})] = static_cast<u32>(i & mask);
      if (seen == 0 || seen == key) return &page;
    }
  }

  /// The address in a cell, where the first thread to come puts one from the pool.
  ORDITO_HD u64 claim(u64* cell, u32 words, bool as_zeros) {
    for (;; pause()) {
      const u64 seen = fresh(cell);
      if (seen == kBusy) continue;
      if (seen != 0 && seen != kUnused) return seen == kRefused ? 0 : seen;
      if (swap_if(cell, seen, kBusy) != seen) continue;
      const u32 whole = (words + 3) / 4 * 4;  // Blocks begin at a sector.
      const auto first = static_cast<u64>(shared_add(&used, i64{whole}));
      const bool fits = first + whole <= capacity;
      if (!fits) raise_flag(&is_full);
      for (u32 k = 0; fits && as_zeros && k < words; ++k) pool[first + k] = 0;
      if (as_zeros) fence();
      swap_if(cell, kBusy, fits ? reinterpret_cast<u64>(pool + first) : kRefused);
    }
  }

  /// The address of a slot's word in one of a page's blocks, if it has been used.
  static ORDITO_HD u64* if_used(const u64* block, u32 slot) {
    const u64 first = fresh(block);
    return is_address(first) && fresh(at<u64>(first) + slot) != kUnused ? at<u64>(first) + slot : nullptr;
  }

  /// As accurate as the kernel's own adds. It is not exact, since that would weigh on the kernel's registers.
  ORDITO_HD void move_early(const Page& page, u64 key, u32 slot) {
    const auto type = static_cast<u32>(key & 3);
    i64* const gate = &moving[slot % kGates];
    u64* const high = if_used(&page.high, slot);
    u64* const low = if_used(&page.low, slot);
    const u64* const rest = if_used(&page.rests, slot);
    if (high != nullptr || low != nullptr || rest != nullptr) {
      raise_flag(&rounded_early);
      shared_add(gate, i64{1});
      fence();
      double sum = 0;
      const u64 limbs = rest == nullptr ? 0 : fresh(rest);
      for (u32 k = 0; is_address(limbs) && k < limbs_of(type); ++k) {
        const auto limb = static_cast<i64>(update(at<u64>(limbs) + k, [](u64) { return u64{0}; }));
        sum += ldexp(static_cast<double>(limb), (type == kDouble ? -1074 : -149) + 32 * static_cast<int>(k));
      }
      if (low != nullptr) sum += bit_cast<double>(update(low, [](u64) { return kUnused; }));
      if (high != nullptr) sum += bit_cast<double>(update(high, [](u64) { return kUnused; }));
      with_type(type, [&]<class T>(T /*type*/) {
        update(at<T>(key & ~u64{3}) + slot, [&](T old) { return PairSum{widened(old) + sum, 0}.round<T>(); });
      });
      fence();
      shared_add(gate, i64{-1});
    }
    fence();
    while (fresh(reinterpret_cast<u64*>(gate)) != 0) pause();
    fence();
  }
};

}  // namespace ordito::atomics
