// Neighbouring faces share their vertices. So a warp first adds its corners' terms up in shared memory, exactly, and
// only a quarter as many atomics go on to global memory.
#pragma once

#include "backends/cuda/block.cuh"
#include "primitives/group_sums.hpp"
#include "primitives/split.hpp"

namespace ordito::kernels::gpu {

/// A hash table of one warp, for `kRows` corners a lane. It is all zero between calls.
template <int kColumns, int kRows>
struct CornerTable {
  static constexpr u32 kEntries = kRows > 3 ? 128 : 64;
  static constexpr int kSums = kEntries * kColumns / kWarp;
  static_assert(kRows * kWarp <= Split::kMostTerms);

  u32 keys[kEntries];  ///< The first slot of a vertex, plus 1.
  i32 highs[kEntries * kColumns];
  i32 lows[kEntries * kColumns];

  /// Gives this lane's share of the sums, and `add_alone` what is not in them. All the lanes must call it.
  template <class Add>
  __device__ __forceinline__ Terms<kSums, double> merge(const Terms<kColumns * kRows>& terms, const Add& add_alone) {
    u32 largest = 0;
#pragma unroll
    for (const float x : terms.value) largest = greater(largest, bit_cast<u32>(fabsf(x)));
    const Split split(largest_of_warp(largest));
#pragma unroll
    for (int first = 0; first < kColumns * kRows; first += kColumns) {
      if (terms.slot[first] == kNoSlot) continue;
      const u32 entry = split.is_possible() ? entry_for(terms.slot[first]) : kEntries;
#pragma unroll
      for (int k = 0; k < kColumns; ++k) {
        float left = terms.value[first + k];
        if (entry != kEntries) {
          const Split::Parts parts = split(left);
          atomicAdd(&highs[entry * kColumns + k], parts.high);
          atomicAdd(&lows[entry * kColumns + k], parts.low);
          left = parts.rest;
        }
        if (left != 0) add_alone(Terms<1>{{terms.slot[first] + k}, {left}});
      }
    }
    __syncwarp();
    return take(split);
  }

 private:
  static __device__ __forceinline__ u32 largest_of_warp(u32 mine) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(kAllLanes, mine);
#else
    return __shfl_sync(kAllLanes, join_warp(mine, [](u32 a, u32 b) { return greater(a, b); }), 0);
#endif
  }

  /// Neighbouring vertices get neighbouring entries, so their sums leave in one request. kEntries if there is none.
  __device__ __forceinline__ u32 entry_for(u32 slot) {
    constexpr u32 kTries = 4;
    const u32 vertex = slot / kColumns;
    for (u32 attempt = 0; attempt < kTries; ++attempt) {
      const u32 entry = (vertex + attempt * (2 * (vertex / kEntries) + 17)) % kEntries;
      const u32 found = atomicCAS(&keys[entry], 0, slot + 1);
      if (found == 0 || found == slot + 1) return entry;
    }
    return kEntries;
  }

  __device__ __forceinline__ Terms<kSums, double> take(const Split& split) {
    Terms<kSums, double> sums;
#pragma unroll
    for (int k = 0; k < kSums; ++k) {
      const u32 place = k * kWarp + threadIdx.x % kWarp;
      sums.value[k] = split.joined(highs[place], lows[place]);
      sums.slot[k] = sums.value[k] == 0 ? kNoSlot : keys[place / kColumns] - 1 + place % kColumns;
      highs[place] = lows[place] = 0;
    }
    __syncwarp();
#pragma unroll
    for (u32 first = 0; first < kEntries; first += kWarp) keys[first + threadIdx.x % kWarp] = 0;
    __syncwarp();
    return sums;
  }
};

}  // namespace ordito::kernels::gpu
