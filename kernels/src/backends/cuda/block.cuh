// What the threads of one block do together.
#pragma once

#include <cub/util_ptx.cuh>

#include "ordito/exact/detail/wide_sum.hpp"

namespace ordito::kernels::gpu {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffU;

__device__ __forceinline__ std::size_t thread_in_grid() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ std::size_t threads_in_grid() { return std::size_t{gridDim.x} * blockDim.x; }

/// Calls `use(items)` with arrays of this thread's share of the `f(i)`, whose loads are in flight together. Past the
/// end, an array is filled with `padding`, and a warp's lanes make the same number of calls. With `kAhead`, the next
/// array's loads are in flight during the call.
template <int Threads, int Unroll, bool kAhead = false, class F, class Item, class Use>
__device__ __forceinline__ void for_my_batches(std::size_t count, const F& f, const Item& padding, Use&& use) {
  constexpr std::size_t kTile = Threads * Unroll;
  const auto load = [&](std::size_t i, Item(&items)[Unroll]) {
    if (i + (kTile - Threads) < count) {
#pragma unroll
      for (int k = 0; k < Unroll; ++k) items[k] = f(i + k * Threads);
    } else {
#pragma unroll
      for (int k = 0; k < Unroll; ++k) items[k] = i + k * Threads < count ? f(i + k * Threads) : padding;
    }
  };
  std::size_t i = blockIdx.x * kTile + threadIdx.x;
  Item next[Unroll];
  if (kAhead) load(i, next);
  for (; i / kWarp * kWarp < count; i += gridDim.x * kTile) {
    Item items[Unroll];
    if constexpr (kAhead) {
#pragma unroll
      for (int k = 0; k < Unroll; ++k) items[k] = next[k];
      load(i + gridDim.x * kTile, next);
    } else {
      load(i, items);
    }
    use(items);
  }
}

/// The same, one item at a time. A value-initialised item must add nothing.
template <int Threads, int Unroll, class F, class Use>
__device__ __forceinline__ void for_my_items(std::size_t count, const F& f, Use&& use) {
  for_my_batches<Threads, Unroll>(count, f, decltype(f(0)){}, [&](const auto& items) {
#pragma unroll
    for (const auto& item : items) use(item);
  });
}

/// Joins one value from each lane, as a tree. Lane 0 gets the result.
template <class T, class Join>
__device__ __forceinline__ T join_warp(T mine, Join join) {
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) {
    mine = join(mine, cub::ShuffleDown<kWarp>(mine, step, kWarp - 1, kAllLanes));
  }
  return mine;
}

/// Joins one value from each thread, as a tree. Thread 0 gets the result.
template <int Threads, class T, class Join>
__device__ __forceinline__ T join_block(T mine, Join join) {
  __shared__ T of_warp[Threads / kWarp];
  mine = join_warp(mine, join);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = mine;
  __syncthreads();
  if (threadIdx.x < kWarp) mine = join_warp(threadIdx.x < Threads / kWarp ? of_warp[threadIdx.x] : T{}, join);
  return mine;
}

/// Gives every thread the value of thread 0.
template <class T>
__device__ __forceinline__ T broadcast(const T& value) {
  __shared__ T shared;
  if (threadIdx.x == 0) shared = value;
  __syncthreads();
  return shared;
}

/// Joins one value from each block of the grid. Thread 0 gets the result.
template <int Threads, class T, class Join>
__device__ __forceinline__ T join_parts(const T* parts, Join join) {
  T total{};
  for (unsigned i = threadIdx.x; i < gridDim.x; i += Threads) total = join(total, parts[i]);
  return join_block<Threads>(total, join);
}

/// True in the block that finishes last, which then sees what the others wrote. Leaves `*finished` zero again.
__device__ __forceinline__ bool is_last_block(unsigned* finished) {
  __syncthreads();
  bool last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  return __syncthreads_or(last) != 0;
}

/// An exact sum in shared memory, with a copy for each lane so that a warp's additions never collide.
template <class Sum>
struct BlockSum {
  using Lane = NarrowSum<Sum, kWarp>;

  i32 words[Lane::kWords * kWarp];

  /// The block must synchronise before it adds.
  __device__ __forceinline__ void clear() {
    for (unsigned i = threadIdx.x; i < Lane::kWords * kWarp; i += blockDim.x) words[i] = 0;
  }

  __device__ __forceinline__ Lane mine() { return {words + threadIdx.x % kWarp}; }

  __device__ __forceinline__ void flush(Sum& total) {
    __syncthreads();
    const unsigned k = threadIdx.x;
    if (k >= Lane::kWords) return;
    i64 sum = 0;
    i32 marks = 0;
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      const i32 word = words[k * kWarp + (lane + k) % kWarp];
      sum += word;
      marks |= word;
    }
    if (k < Sum::kLimbs && sum != 0) fetch_add(&total.limb[k], sum);
    if (k == Sum::kLimbs && marks != 0) set_bits(&total.specials, marks);
  }
};

/// A lane of a BlockSum, for a hot loop that rarely adds to it: the addition stays out of line.
template <class Sum>
struct RareAdder {
  typename BlockSum<Sum>::Lane lane;

  __device__ __forceinline__ void add(double x) const { add_to(lane, x); }

 private:
  static __device__ __noinline__ void add_to(typename BlockSum<Sum>::Lane lane, double x) { lane.add(x); }
};

/// Rounds a sum in global memory, and leaves it zero for the next run.
template <u32 Divisor = 1, class T = float, class Sum>
__device__ __forceinline__ T take_sum(Sum& total) {
  const Sum sum = total;
  total = {};
  return sum.template round<Divisor, T>();
}

}  // namespace ordito::kernels::gpu
