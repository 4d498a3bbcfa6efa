// The exact volume in one cooperative launch: an estimate first, and the exact sum only if that cannot decide.
#pragma once

#include "backends/cuda/block.cuh"
#include "mesh/determinant.hpp"

namespace ordito::kernels::gpu {

constexpr int kVolumeThreads = 1024;
constexpr int kVolumeUnroll = 3;

struct OrdinaryDeterminant {
  MeshView mesh;

  __device__ float operator()(std::size_t face) const { return ordinary_determinant(mesh.triangle(face)); }
};

/// Out of line, so that its registers do not weigh on the estimate's loop.
inline __device__ __noinline__ void sum_determinants(MeshView mesh, ProductSum* total, unsigned* finished, float* out) {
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

/// A large mesh needs many loads in flight to fill the memory bus. One that stays in the L2 is bound by latency
/// instead, so each face's corners are loaded while the last face's vertices are on their way.
__device__ __forceinline__ VolumeEstimate estimate_my_faces(const MeshView& mesh) {
  constexpr std::size_t kMostCachedFaces = 1'500'000;
  VolumeEstimate estimate{};
  if (mesh.face_count > kMostCachedFaces) {
    for_my_items<kVolumeThreads, kVolumeUnroll>(
        mesh.face_count, [&](std::size_t face) { return mesh.triangle(face); },
        [&](const Triangle& t) { estimate.add(t); });
    return estimate;
  }
  const auto count = static_cast<u32>(mesh.face_count);
  const auto corners_of = [&](u32 face) { return face < count ? mesh.corners(face) : Corners{}; };
  auto face = static_cast<u32>(thread_in_grid());
  for (Corners next = corners_of(face); face < count;) {
    const Triangle t = mesh.triangle(next);
    face += gridDim.x * kVolumeThreads;
    next = corners_of(face);
    estimate.add(t);
  }
  return estimate;
}

/// One block's estimate on its way to one other block. The data is its own signal, so it arrives in one trip through
/// memory, where a barrier across the grid takes three. It is all zero before `post`, and again after `collect`.
class alignas(16) Mailbox {
 public:
  __device__ __forceinline__ void post(const VolumeEstimate& estimate) {
    const u64 sum = bit_cast<u64>(estimate.sum) ^ kNever;
    const u64 magnitude = bit_cast<u64>(estimate.magnitude) ^ kNever;
    asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" : : "l"(words_), "l"(sum), "l"(magnitude) : "memory");
  }

  /// Waits for the sender, which a cooperative launch guarantees to be running. The two words may arrive apart.
  __device__ __forceinline__ VolumeEstimate collect() {
    u64 sum = 0;
    u64 magnitude = 0;
    while (sum == 0 || magnitude == 0) {
      asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(sum), "=l"(magnitude) : "l"(words_) : "memory");
    }
    *this = {};
    return {bit_cast<double>(sum ^ kNever), bit_cast<double>(magnitude ^ kNever)};
  }

 private:
  /// A signalling NaN, which no arithmetic gives.
  static constexpr u64 kNever = 0x7ff0000000000001;

  u64 words_[2];
};

/// Takes at most as many blocks as a block has threads, and a Mailbox for each pair of them. It is a template so that
/// only the file that launches it compiles it.
template <class Mesh>
__global__ void __launch_bounds__(kVolumeThreads, 1)
    exact_volume_kernel(Mesh mesh, std::size_t additions, Mailbox* boxes, ProductSum* total, unsigned* finished,
                        float* out) {
  __shared__ VolumeEstimate parts[kVolumeThreads];
  const auto plus = [](const VolumeEstimate& a, const VolumeEstimate& b) { return a + b; };
  const VolumeEstimate ours = broadcast(join_block<kVolumeThreads>(estimate_my_faces(mesh), plus));
  if (const unsigned other = threadIdx.x; other < gridDim.x) {
    boxes[other * gridDim.x + blockIdx.x].post(ours);
    parts[other] = boxes[blockIdx.x * gridDim.x + other].collect();
  }
  __syncthreads();

  // Every block adds the same parts in the same order, so all of them come to the same decision.
  bool decided = false;
  if (threadIdx.x < kWarp) {
    VolumeEstimate estimate{};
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
