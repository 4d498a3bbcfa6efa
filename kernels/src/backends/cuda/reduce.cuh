// Kernels that visit every item, or join them into one value.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "backends/cuda/block.cuh"
#include "job.hpp"
#include "ordito/exact/detail/two_sum.hpp"

namespace ordito::kernels::gpu {

constexpr int kThreads = 256;
constexpr int kWideThreads = 512;

/// Plain loads need many in flight to fill the memory bus. Items that compute have their own.
template <class F>
constexpr int kUnroll = std::is_same_v<F, Stored<float>>    ? 16
                        : std::is_same_v<F, Stored<double>> ? 8
                                                            : 2;

template <class F>
__global__ void __launch_bounds__(kThreads) for_each_kernel(std::size_t count, F f) {
  if (const std::size_t i = thread_in_grid(); i < count) f(i);
}

template <class F, class Join, class T>
__global__ void __launch_bounds__(kThreads)
    reduce_kernel(std::size_t count, F f, Join join, T* parts, unsigned* finished, T* out) {
  T total{};
  for_my_items<kThreads, 1>(count, f, [&](const T& item) { total = join(total, item); });
  total = join_block<kThreads>(total, join);
  if (threadIdx.x == 0) parts[blockIdx.x] = total;
  if (!is_last_block(finished)) return;
  total = join_parts<kThreads>(parts, join);
  if (threadIdx.x == 0) *out = total;
}

/// Block sums, and one atomicAdd a block.
template <class F, class T>
__global__ void __launch_bounds__(kThreads) ordinary_sum_kernel(std::size_t count, F f, T factor, T* out) {
  using Reduce = cub::BlockReduce<T, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  T sum = 0;
  for_my_items<kThreads, kUnroll<F>>(count, f, [&](T x) { sum += x; });
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) atomicAdd(out, sum * factor);
}

template <class F>
__global__ void __launch_bounds__(kWideThreads, 2)
    exact_sum_kernel(std::size_t count, F f, FloatSum* total, unsigned* finished, float* out) {
  __shared__ BlockSum<FloatSum> block;
  block.clear();
  __syncthreads();
  double sum = 0;
  for_my_batches<kWideThreads, kUnroll<F>>(count, f, 0.0F,
                                           [&](const auto& values) { add_batch(sum, values, block.mine()); });
  block.mine().add(sum);
  block.flush(*total);
  if (is_last_block(finished) && threadIdx.x == 0) *out = take_sum(*total);
}

}  // namespace ordito::kernels::gpu
