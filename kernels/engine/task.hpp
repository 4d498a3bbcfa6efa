// What only the library offers, and an audit does not. Shapes and types have been checked.
#pragma once

#include <ordito/cuda.hpp>

#include "job.hpp"

namespace ordito::kernels {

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

void run_on_host(const ScanJob& job);
void run_on_host(const GatherJob& job);
void run_on_host(const TopologyJob& job);
void start_on_stream(const ScanJob& job, cuda::Stream stream, const ScratchAllocator& allocator);
void start_on_stream(const GatherJob& job, cuda::Stream stream, const ScratchAllocator& allocator);
void start_on_stream(const TopologyJob& job, cuda::Stream stream, const ScratchAllocator& allocator);

}  // namespace ordito::kernels
