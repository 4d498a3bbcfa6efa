// Group sums: ordinary, exact in shared memory for few groups, and exact in global memory for many.
#pragma once

#include <cooperative_groups.h>

#include "backends/cuda/corner_table.cuh"
#include "backends/cuda/reduce.cuh"
#include "primitives/group_sums.hpp"

namespace ordito::kernels::gpu {

constexpr int kScatterThreads = 1024;

template <class F>
constexpr int kTermsPerItem = decltype(std::declval<F>()(0))::kCount;

template <class F>
constexpr int kScatterUnroll = kTermsPerItem<F> == 1   ? 4
                               : kTermsPerItem<F> == 3 ? 2
                                                       : 1;

template <class F>
__device__ __forceinline__ auto no_terms() {
  decltype(std::declval<F>()(0)) padding{};
  for (u32& slot : padding.slot) slot = kNoSlot;
  return padding;
}

/// Deals a warp's vectors out anew, so that neighbouring lanes hold a vector's three parts. Their atomics then leave in
/// one request, which is what the cache counts. All the lanes must call it.
template <int N, class T>
__device__ __forceinline__ Terms<N, T> side_by_side(const Terms<N, T>& mine) {
  if constexpr (N != 9) {
    return mine;
  } else {
    Terms<N, T> dealt;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const int first = k / 3 * 3;
      const u32 place = k % 3 * kWarp + threadIdx.x % kWarp;
      const u32 slot = __shfl_sync(kAllLanes, mine.slot[first], place / 3);
      const T x = __shfl_sync(kAllLanes, mine.value[first], place / 3);
      const T y = __shfl_sync(kAllLanes, mine.value[first + 1], place / 3);
      const T z = __shfl_sync(kAllLanes, mine.value[first + 2], place / 3);
      dealt.slot[k] = slot == kNoSlot ? kNoSlot : slot + place % 3;
      dealt.value[k] = place % 3 == 0 ? x : place % 3 == 1 ? y : z;
    }
    return dealt;
  }
}

/// Calls `add` with the terms of several of this thread's items as one Terms, in which kNoSlot pads the last.
template <bool kAhead, class F, class Add>
__device__ __forceinline__ void for_my_terms(std::size_t count, const F& f, Add&& add) {
  constexpr int kEach = kTermsPerItem<F>;
  constexpr int kAll = kEach * kScatterUnroll<F>;
  for_my_batches<kScatterThreads, kScatterUnroll<F>, kAhead>(count, f, no_terms<F>(), [&](const auto& items) {
    Terms<kAll> terms;
#pragma unroll
    for (int k = 0; k < kAll; ++k) {
      terms.slot[k] = items[k / kEach].slot[k % kEach];
      terms.value[k] = items[k / kEach].value[k % kEach];
      if constexpr (ChecksIndex<F>) {
        if (terms.slot[k] == kBadSlot) {
          *f.fault = 1;
          terms.slot[k] = kNoSlot;
        }
      }
    }
    add(terms);
  });
}

/// It is called for whole warps.
template <class F, class T>
struct AddAtomically {
  F f;
  std::size_t count;
  T* out;

  __device__ void operator()(std::size_t i) const {
    const auto terms = side_by_side(i < count ? f(i) : no_terms<F>());
#pragma unroll
    for (int k = 0; k < kTermsPerItem<F>; ++k) {
      if (is_to_be_added(f, terms.slot[k])) atomicAdd(&out[terms.slot[k]], terms.value[k]);
    }
  }
};

/// A slot's words are adjacent. Their number is odd, so slots spread over all the banks.
using SharedSlot = NarrowSum<FloatSum, 1>;

template <class F, class T>
__global__ void __launch_bounds__(kScatterThreads, 1)
    few_groups_kernel(std::size_t count, F f, u32 slots, FloatSum* totals, unsigned* finished, T* out) {
  extern __shared__ i32 words[];
  constexpr u32 kWords = SharedSlot::kWords;
  for (u32 i = threadIdx.x; i < slots * kWords; i += kScatterThreads) words[i] = 0;
  __syncthreads();
  for_my_terms<kTermsPerItem<F> == 1>(count, f, [&](const auto& terms) {
#pragma unroll
    for (int k = 0; k < terms.kCount; ++k) {
      if (terms.slot[k] != kNoSlot) SharedSlot{words + terms.slot[k] * kWords}.add(terms.value[k]);
    }
  });
  __syncthreads();
  for (u32 i = threadIdx.x; i < slots * kWords; i += kScatterThreads) {
    SharedSlot{words + i / kWords * kWords}.flush(i % kWords, totals[i / kWords]);
  }
  if (!is_last_block(finished)) return;
  for (u32 slot = threadIdx.x; slot < slots; slot += kScatterThreads) out[slot] = take_sum<1, T>(totals[slot]);
}

/// What a sample of the items says about them. Every block draws the same sample, so all of them agree.
struct ScatterPlan {
  Window window;
  WordKind kind;
  u32 hot_slot;  ///< A slot that so many terms go to that its atomics would queue, or kNoSlot.
  bool merges;   ///< The items are many faces, which share corners with the next.
};

template <class F>
__device__ __forceinline__ bool pays_to_merge(std::size_t count, const F& f) {
  constexpr std::size_t kLeastFaces = 500'000;
  if (!SharesCorners<F> || count < kLeastFaces) return false;
  const std::size_t face = threadIdx.x * count / kScatterThreads;
  const auto mine = f(face);
  const auto next = f(face + 1);
  bool shares = false;
#pragma unroll
  for (int k = 0; k < mine.kCount * next.kCount; ++k)
    shares |= mine.slot[k / next.kCount] == next.slot[k % next.kCount];
  return __syncthreads_count(shares) > kScatterThreads / 2;
}

template <class F>
__device__ __forceinline__ ScatterPlan plan_scatter(std::size_t count, const F& f) {
  constexpr u32 kHotLanes = 4;
  struct Largest {
    int exponent;
    u64 lanes_and_slot;
  };
  const auto terms = f(threadIdx.x * count / kScatterThreads);
  const u64 lanes = __popc(__match_any_sync(kAllLanes, terms.slot[0]));
  const Largest largest = broadcast(join_block<kScatterThreads>(
      Largest{largest_exponent(terms), lanes << 32 | terms.slot[0]}, [](const Largest& a, const Largest& b) {
        return Largest{greater(a.exponent, b.exponent), greater(a.lanes_and_slot, b.lanes_and_slot)};
      }));
  const Window window(largest.exponent, count * kTermsPerItem<F>);
  const SampleFit fit(terms, window, largest.exponent);
  const int outside = __syncthreads_count(fit.outside_window);
  const int far_below = __syncthreads_count(fit.far_below);
  const WordKind kind = choose_word(kScatterThreads, outside, far_below);
  const bool merges = kind != WordKind::none && pays_to_merge(count, f);
  return {window, merges ? WordKind::float64 : kind,
          (largest.lanes_and_slot >> 32) >= kHotLanes ? static_cast<u32>(largest.lanes_and_slot) : kNoSlot, merges};
}

template <class F>
using TableFor = CornerTable<kTermsPerItem<F> / 3, 3 * kScatterUnroll<F>>;

/// Of dynamic shared memory.
template <class F>
ORDITO_HD constexpr std::size_t table_bytes() {
  if constexpr (SharesCorners<F>) {
    return kScatterThreads / kWarp * sizeof(TableFor<F>);
  } else {
    return 0;
  }
}

struct SlotRange {
  u32 first, count;

  [[nodiscard]] __device__ bool has(u32 slot) const { return slot - first < count; }

  template <class Batch>
  [[nodiscard]] __device__ __forceinline__ Batch own_of(Batch terms) const {
#pragma unroll
    for (u32& slot : terms.slot) slot = has(slot) ? slot - first : kNoSlot;
    return terms;
  }
};

/// For the faces of a mesh, and words of float64.
template <class F>
__device__ __forceinline__ void add_merged(std::size_t count, const F& f, SlotRange range, const GroupSums& sums) {
  extern __shared__ i32 words[];
  for (u32 i = threadIdx.x; i < table_bytes<F>() / sizeof(i32); i += kScatterThreads) words[i] = 0;
  __syncthreads();
  TableFor<F>& table = reinterpret_cast<TableFor<F>*>(words)[threadIdx.x / kWarp];
  const auto add = [&](const auto& terms) { sums.add_to_doubles(range.own_of(terms)); };
  for_my_terms<false>(count, f, [&](const auto& terms) { add(table.merge(terms, add)); });
}

/// The terms of the hot slot gather in shared memory first.
template <class F>
__device__ __forceinline__ void add_range(std::size_t count, const F& f, SlotRange range, const GroupSums& sums,
                                          const ScatterPlan& plan, BlockSum<FloatSum>& hot) {
  if constexpr (SharesCorners<F>) {
    if (plan.merges) return add_merged(count, f, range, sums);
  }
  const u32 hot_slot = plan.hot_slot;
  const bool has_hot = range.has(hot_slot);
  for_my_terms<false>(count, f, [&](const auto& mine) {
    auto terms = side_by_side(mine);
#pragma unroll
    for (int k = 0; k < terms.kCount; ++k) {
      if (!has_hot || terms.slot[k] != hot_slot) continue;
      RareAdder<FloatSum>{hot.mine()}.add(terms.value[k]);
      terms.slot[k] = kNoSlot;
    }
    sums.add(range.own_of(terms));
  });
  if (!has_hot) return;
  if (FloatSum* rest = sums.memory->rest_for(hot_slot - range.first)) hot.flush(*rest);
  __syncthreads();
  hot.clear();
}

/// A null `out` only clears the sums. The slow ones come last, so that no call lies among the loads.
template <class T>
__device__ __forceinline__ void take_range(u32 slots, const GroupSums& sums, T* out) {
  constexpr u32 kUnroll = 4;
  const auto stride = static_cast<u32>(threads_in_grid());
  const auto store = [out](u32 slot, T sum) {
    if (out != nullptr) out[slot] = sum;
  };
  for (u32 slot = thread_in_grid(); slot < slots; slot += kUnroll * stride) {
    GroupSums::Peek seen[kUnroll];
#pragma unroll
    for (u32 k = 0; k < kUnroll; ++k) seen[k] = sums.peek(lesser(slot + k * stride, slots - 1));
    u32 slow = 0;
#pragma unroll
    for (u32 k = 0; k < kUnroll; ++k) {
      if (slot + k * stride >= slots) continue;
      slow |= sums.is_slow(seen[k]) ? 1 << k : 0;
      if (!sums.is_slow(seen[k])) store(slot + k * stride, sums.take_word<T>(slot + k * stride, seen[k].word));
    }
    for (; slow != 0; slow &= slow - 1) {
      const u32 own = slot + (__ffs(slow) - 1) * stride;
      store(own, sums.take<T>(own, {0, true}));
    }
  }
}

/// A cooperative launch, for a `count` that is not zero. `memory` has words for `capacity` slots, so more take several
/// passes over the items, and so do terms that need more FloatSums than it has. Terms that all go to FloatSums are
/// faster in a few passes of `cached` slots, which stay in the L2.
template <class F, class T>
__global__ void __launch_bounds__(kScatterThreads, 1)
    many_groups_kernel(std::size_t count, F f, u32 slots, GroupMemory memory, u32 capacity, u32 cached, T* out) {
  constexpr u32 kMostCachedPasses = 8;
  __shared__ BlockSum<FloatSum> hot;
  __shared__ GroupMemory in_use;
  hot.clear();
  const ScatterPlan plan = plan_scatter(count, f);
  const bool has_words = plan.kind != WordKind::none;
  u32 step = has_words ? capacity : memory.rest_count;
  if (!has_words && plan.hot_slot == kNoSlot && slots <= kMostCachedPasses * cached) step = lesser(cached, step);
  for (u32 first = 0;;) {
    const u32 size = lesser(step, slots - first);
    const bool shares_rests = step > memory.rest_count;
    if (threadIdx.x == 0) {
      in_use = memory;
      if (!shares_rests) in_use.owners = nullptr;
    }
    __syncthreads();
    const GroupSums sums{&in_use, plan.window, plan.kind, memory.words, memory.used_rest};
    add_range(count, f, {first, size}, sums, plan, hot);
    cooperative_groups::this_grid().sync();
    const bool ran_out = shares_rests && __ldcg(memory.ran_out) != 0;
    take_range(size, sums, ran_out ? nullptr : out + first);
    first += ran_out ? 0 : size;
    if (first == slots) return;
    cooperative_groups::this_grid().sync();
    if (!ran_out) continue;
    step = memory.rest_count;
    *memory.ran_out = 0;
  }
}

}  // namespace ordito::kernels::gpu
