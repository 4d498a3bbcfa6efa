#include "backends/cuda/backend.cuh"
#include "mesh/gather.hpp"

namespace ordito::kernels {

void start_on_stream(const GatherJob& job, cuda::Stream stream, const ScratchAllocator& allocator) {
  gpu::with_backend(stream, allocator, job.job.checking == Checking::waits,
                    [&](gpu::Backend& backend) { run_gather(backend, job); });
}

void start_on_stream(const TopologyJob& job, cuda::Stream stream, const ScratchAllocator& allocator) {
  gpu::with_backend(stream, allocator, true, [&](gpu::Backend& backend) { make_topology(backend, job); });
}

}  // namespace ordito::kernels
