#include "backends/cuda/backend.cuh"
#include "layers/run.hpp"

namespace ordito::kernels {

void start_on_stream(const LayerJob& job, cuda::Stream stream, const ScratchAllocator& allocator) {
  gpu::with_backend(stream, allocator, [&](gpu::Backend& backend) {
    backend.enter();
    run_layer(backend, job);
  });
}

}  // namespace ordito::kernels
