#include "backends/cuda/backend.cuh"
#include "backends/library_jobs.hpp"

namespace ordito::kernels {

void start_on_stream(const LayerJob& job, cuda::Stream stream, const ScratchAllocator& allocator) {
  gpu::with_backend(stream, allocator, false, [&](gpu::Backend& backend) { run_layer(backend, job); });
}

}  // namespace ordito::kernels
