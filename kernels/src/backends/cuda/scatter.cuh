// Group sums: ordinary, exact in shared memory for few groups, and exact in global memory for many.
#pragma once

#include <cooperative_groups.h>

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
};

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
  return {window, choose_word(kScatterThreads, outside, far_below),
          (largest.lanes_and_slot >> 32) >= kHotLanes ? static_cast<u32>(largest.lanes_and_slot) : kNoSlot};
}

/// Adds the terms of the `slots` slots from `first` on. Those of the hot slot gather in shared memory first.
template <class F>
__device__ __forceinline__ void add_range(std::size_t count, const F& f, u32 first, u32 slots, const GroupSums& sums,
                                          u32 hot_slot, BlockSum<FloatSum>& hot) {
  const bool has_hot = hot_slot - first < slots;
  for_my_terms<false>(count, f, [&](const auto& mine) {
    auto terms = side_by_side(mine);
#pragma unroll
    for (int k = 0; k < terms.kCount; ++k) {
      const bool is_hot = has_hot && terms.slot[k] == hot_slot;
      if (is_hot) RareAdder<FloatSum>{hot.mine()}.add(terms.value[k]);
      terms.slot[k] = terms.slot[k] - first < slots && !is_hot ? terms.slot[k] - first : kNoSlot;
    }
    sums.add(terms);
  });
  if (!has_hot) return;
  hot.flush(sums.memory.rests[hot_slot - first]);
  if (threadIdx.x == 0) sums.memory.used_rest[hot_slot - first] = 1;
}

template <class T>
__device__ __forceinline__ void take_range(u32 slots, const GroupSums& sums, T* out) {
  constexpr u32 kUnroll = 4;
  const auto stride = static_cast<u32>(threads_in_grid());
  for (u32 slot = thread_in_grid(); slot < slots; slot += kUnroll * stride) {
    GroupSums::Peek seen[kUnroll];
#pragma unroll
    for (u32 k = 0; k < kUnroll; ++k) seen[k] = sums.peek(lesser(slot + k * stride, slots - 1));
#pragma unroll
    for (u32 k = 0; k < kUnroll; ++k) {
      if (slot + k * stride < slots) out[slot + k * stride] = sums.take<T>(slot + k * stride, seen[k]);
    }
  }
}

/// A cooperative launch, for a `count` that is not zero. `memory` holds `capacity` slots, so more take several passes
/// over the items. Terms that all go to FloatSums are faster in a few passes of `cached` slots, which stay in the L2.
template <class F, class T>
__global__ void __launch_bounds__(kScatterThreads, 1)
    many_groups_kernel(std::size_t count, F f, u32 slots, GroupMemory memory, u32 capacity, u32 cached, T* out) {
  constexpr u32 kMostCachedPasses = 8;
  __shared__ BlockSum<FloatSum> hot;
  hot.clear();
  const ScatterPlan plan = plan_scatter(count, f);
  const GroupSums sums{memory, plan.window, plan.kind};
  const bool keep_cached =
      plan.kind == WordKind::none && plan.hot_slot == kNoSlot && slots <= kMostCachedPasses * cached;
  const u32 step = keep_cached ? lesser(cached, capacity) : capacity;
  for (u32 first = 0; first < slots; first += step) {
    const u32 size = lesser(step, slots - first);
    if (first > 0) cooperative_groups::this_grid().sync();
    add_range(count, f, first, size, sums, plan.hot_slot, hot);
    cooperative_groups::this_grid().sync();
    take_range(size, sums, out + first);
  }
}

}  // namespace ordito::kernels::gpu
