// The exact volume in one cooperative launch: an estimate first, and the exact sum only if that cannot decide.
#pragma once

#include <cooperative_groups.h>

#include "arith/determinant.hpp"
#include "backends/cuda/block.cuh"

namespace ordito::kernels::gpu {

constexpr int kVolumeThreads = 1024;
constexpr int kVolumeUnroll = 3;

struct OrdinaryDeterminant {
  MeshView mesh;

  __device__ float operator()(std::size_t face) const { return ordinary_determinant(mesh.triangle(face)); }
};

/// Out of line, so that its registers do not weigh on the estimate's loop.
__device__ __noinline__ void sum_determinants(MeshView mesh, ProductSum* total, unsigned* finished, float* out) {
  __shared__ BlockSum<ProductSum> block;
  block.clear();
  __syncthreads();
  const RareAdder<ProductSum> rest{block.mine()};
  ExactDeterminants sum{};
  for_my_items<kVolumeThreads, 1>(
      mesh.face_count, [&](std::size_t face) { return mesh.triangle(face); },
      [&](const Triangle& t) { sum.add(t, rest); });
  sum.flush(rest);
  block.flush(*total);
  if (is_last_block(finished) && threadIdx.x == 0) *out = take_sum<6>(*total);
}

__global__ void __launch_bounds__(kVolumeThreads, 1)
    exact_volume_kernel(MeshView mesh, std::size_t additions, VolumeEstimate* parts, ProductSum* total,
                        unsigned* finished, float* out) {
  const auto plus = [](const VolumeEstimate& a, const VolumeEstimate& b) { return a + b; };
  VolumeEstimate estimate{};
  for_my_items<kVolumeThreads, kVolumeUnroll>(
      mesh.face_count, [&](std::size_t face) { return mesh.triangle(face); },
      [&](const Triangle& t) { estimate.add(t); });
  estimate = join_block<kVolumeThreads>(estimate, plus);
  if (threadIdx.x == 0) parts[blockIdx.x] = estimate;
  cooperative_groups::this_grid().sync();

  // Every block adds the same parts in the same order, so all of them come to the same decision.
  bool decided = false;
  if (threadIdx.x < kWarp) {
    estimate = {};
#pragma unroll 8
    for (unsigned i = threadIdx.x; i < gridDim.x; i += kWarp) estimate = estimate + parts[i];
    estimate = join_warp(estimate, plus);
    float volume = 0;
    decided = threadIdx.x == 0 && estimate.decide(additions, volume);
    if (decided && blockIdx.x == 0) *out = volume;
  }
  if (__syncthreads_or(decided) == 0) sum_determinants(mesh, total, finished, out);
}

/// The most additions that a term of the estimate passes through: in its thread, three trees, and the blocks' parts.
inline std::size_t volume_additions(std::size_t faces, std::size_t blocks) {
  return 3 * (faces / (blocks * kVolumeThreads) + kVolumeUnroll) + 3 * 5 + divide_up(blocks, kWarp);
}

}  // namespace ordito::kernels::gpu
