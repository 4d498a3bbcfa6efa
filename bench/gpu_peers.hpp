// What people run on a GPU today. Each function prepares its memory, and gives one that runs once and returns the
// seconds on the device; or an empty one, if the peer does not apply.
#pragma once

#include <functional>
#include <ordito/ordito.hpp>

#include "job.hpp"

namespace ordito::bench {

using Timed = std::function<double()>;

/// The seconds of what `work` queues on the default stream.
[[nodiscard]] double device_seconds(const std::function<void()>& work);

/// Two ways to sum the same random values. CUB adds the 16-bit types up in float32.
struct TypedSums {
  Timed ours, cub;
  std::function<float()> result;
};
[[nodiscard]] TypedSums typed_sums(ordito_type type, std::size_t bytes);
/// The result is the last running sum.
[[nodiscard]] TypedSums typed_scans(ordito_type type, std::size_t count);

struct MadeTopology {
  std::shared_ptr<std::int32_t> memory;
  Topology topology;
  double seconds;
};
[[nodiscard]] MadeTopology topology_of(const kernels::Job& job);
/// Vertex areas or normals, by their columns, from the same lists.
[[nodiscard]] Timed gather_in_float32(const kernels::Job& job, const MadeTopology& made, std::size_t columns);

[[nodiscard]] Timed device_copy(std::size_t bytes);

/// A thread for each face, a block reduction, and an atomicAdd for each block.
[[nodiscard]] Timed volume_by_block_atomics(const kernels::Job& job);
[[nodiscard]] Timed cub_sum(const kernels::Job& job);
/// CUB's reduction with the gpu_to_gpu guarantee, of determinants or of values. It needs CCCL 3.2.
[[nodiscard]] Timed cub_gpu_to_gpu(const kernels::Job& job);
[[nodiscard]] Timed scatter_by_shared_atomics(const kernels::Job& job);
/// A radix sort on just the index's bits, then a reduction by key. On a mesh, the corners' areas are written out first.
[[nodiscard]] Timed scatter_by_sorting(const kernels::Job& job);

}  // namespace ordito::bench
