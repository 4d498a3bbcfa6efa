// All that a device can be asked to start. Shapes and types have been checked.
#pragma once

#include <ordito/layers.h>

#include <array>
#include <variant>

#include "job.hpp"

namespace ordito::kernels {

/// One of `operations()`. The jobs below are those that only the library offers, and an audit does not.
struct OperationJob {
  const Operation* operation;
  Job job;
};

/// Running sums of contiguous values.
struct ScanJob {
  Arrays arrays;
  Mode mode = Mode::exact;
};

/// Sums onto the vertices, each of which gathers its own terms.
struct GatherJob {
  enum class Kind { vertex_areas, normals, volume_backward, area_backward, vertex_areas_backward, normals_backward };

  Kind kind;
  Job job;
};

struct TopologyJob {
  Job::Mesh mesh;
  i32* words;
  ordito_topology* made;
};

/// This and the next are the backward passes of <ordito/layers.h>.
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

using LibraryJob = std::variant<ScanJob, GatherJob, TopologyJob, ResampleJob, GridJob>;
using Task = std::variant<OperationJob, LibraryJob>;

}  // namespace ordito::kernels
