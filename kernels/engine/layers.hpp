// The backward passes of <ordito/layers.h>. Their shapes and types have been checked.
#pragma once

#include <ordito/layers.h>

#include <array>
#include <ordito/cuda.hpp>
#include <variant>

#include "job.hpp"

namespace ordito::kernels {

struct ResampleJob {
  ordito_image upstream;
  std::array<ordito_axis, 3> axes;
  ordito_image chosen;  ///< Its data may be null.
  ordito_image gradient;
};

struct GridJob {
  ordito_image upstream;
  ordito_image input;
  ordito_image grid;
  ordito_sampling sampling;
  void* input_gradient;
  void* grid_gradient;
};

/// A point takes 2 to this power pixels.
inline int tap_bits_of(const GridJob& job) {
  if (job.sampling.filter == ORDITO_NEAREST) return 0;
  return job.sampling.filter == ORDITO_CUBIC ? 4 : static_cast<int>(job.grid.sizes[1]);
}

using LayerJob = std::variant<ResampleJob, GridJob>;

void run_on_host(const LayerJob& job);
void start_on_stream(const LayerJob& job, cuda::Stream stream, const ScratchAllocator& allocator);

}  // namespace ordito::kernels
