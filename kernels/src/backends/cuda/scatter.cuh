// Group sums: ordinary, exact in shared memory for few groups, and exact in global memory for many.
#pragma once

#include <cooperative_groups.h>

#include "arith/group_sums.hpp"
#include "backends/cuda/reduce.cuh"

namespace ordito::kernels::gpu {

constexpr int kScatterThreads = 1024;

template <class F>
constexpr int kTermsPerItem = decltype(std::declval<F>()(0))::kCount;

template <class F>
constexpr int kScatterUnroll = kTermsPerItem<F> == 1 ? 4 : 1;

template <int Unroll, class F, class Add>
__device__ __forceinline__ void for_my_terms(std::size_t count, const F& f, Add&& add) {
  for_my_items<kScatterThreads, Unroll>(count, f, [&](const auto& terms) {
#pragma unroll
    for (int k = 0; k < kTermsPerItem<F>; ++k) add(terms.slot[k], terms.value[k]);
  });
}

template <class F>
struct AddAtomically {
  F f;
  float* out;

  __device__ void operator()(std::size_t i) const {
    const auto terms = f(i);
#pragma unroll
    for (int k = 0; k < kTermsPerItem<F>; ++k) atomicAdd(&out[terms.slot[k]], terms.value[k]);
  }
};

/// A slot's words are adjacent. Their number is odd, so slots spread over all the banks.
using SharedSlot = NarrowSum<FloatSum, 1>;

template <class F>
__global__ void __launch_bounds__(kScatterThreads, 1)
    few_groups_kernel(std::size_t count, F f, u32 slots, FloatSum* totals, unsigned* finished, float* out) {
  extern __shared__ i32 words[];
  constexpr u32 kWords = SharedSlot::kWords;
  for (u32 i = threadIdx.x; i < slots * kWords; i += kScatterThreads) words[i] = 0;
  __syncthreads();
  for_my_terms<kScatterUnroll<F>>(count, f, [&](u32 slot, float x) { SharedSlot{words + slot * kWords}.add(x); });
  __syncthreads();
  for (u32 i = threadIdx.x; i < slots * kWords; i += kScatterThreads) {
    SharedSlot{words + i / kWords * kWords}.flush(i % kWords, totals[i / kWords]);
  }
  if (!is_last_block(finished)) return;
  for (u32 slot = threadIdx.x; slot < slots; slot += kScatterThreads) out[slot] = take_sum(totals[slot]);
}

/// What a sample of the items says about them. Every block draws the same sample, so all of them agree.
struct ScatterPlan {
  Window window;
  WordKind kind;
  u32 hot_slot;  ///< A slot that so many terms go to that its atomics would queue; ~0 if there is none.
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
  const Largest largest = join_block<kScatterThreads>(
      Largest{largest_exponent(terms), lanes << 32 | terms.slot[0]}, [](const Largest& a, const Largest& b) {
        return Largest{greater(a.exponent, b.exponent), greater(a.lanes_and_slot, b.lanes_and_slot)};
      });
  const Window window(largest.exponent, count * kTermsPerItem<F>);
  const SampleFit fit(terms, window, largest.exponent);
  const int outside = __syncthreads_count(fit.outside_window);
  const int far_below = __syncthreads_count(fit.far_below);
  return {window, choose_word(kScatterThreads, outside, far_below),
          (largest.lanes_and_slot >> 32) >= kHotLanes ? static_cast<u32>(largest.lanes_and_slot) : ~0U};
}

/// Sums the `slots` slots from `first` on, in a cooperative launch. `count` is not zero.
template <class F>
__global__ void __launch_bounds__(kScatterThreads, 1)
    many_groups_kernel(std::size_t count, F f, u32 first, u32 slots, GroupMemory memory, float* out) {
  __shared__ BlockSum<FloatSum> hot;
  hot.clear();
  const ScatterPlan plan = plan_scatter(count, f);
  const GroupSums sums{memory, plan.window, plan.kind};
  for_my_terms<kScatterUnroll<F>>(count, f, [&](u32 slot, float x) {
    if (slot - first >= slots) return;
    if (slot == plan.hot_slot) {
      hot.mine().add(x);
    } else {
      sums.add(slot - first, x);
    }
  });
  if (const u32 slot = plan.hot_slot - first; slot < slots) {
    hot.flush(memory.rests[slot]);
    if (threadIdx.x == 0) memory.used_rest[slot] = 1;
  }
  cooperative_groups::this_grid().sync();
  for (u32 slot = thread_in_grid(); slot < slots; slot += threads_in_grid()) out[first + slot] = sums.take(slot);
}

}  // namespace ordito::kernels::gpu
