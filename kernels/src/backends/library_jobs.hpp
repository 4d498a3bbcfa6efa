// Where the library's own jobs meet a back end. The host instantiates this once, and CUDA once.
#pragma once

#include "layers/grid.hpp"
#include "layers/resample.hpp"
#include "mesh/gather.hpp"
#include "primitives/running_sums.hpp"

namespace ordito::kernels {

/// `quick` is as for `scan_array`, and takes any element type.
template <class Backend, class Quick>
void start_library_job(Backend& backend, const LibraryJob& any, const Quick& quick) {
  const auto layer = [&](const auto& job) {
    with_element_type(job.upstream.type, [&]<class T>(T /*element*/) { run_layer<T>(backend, job); });
  };
  if (const auto* const job = std::get_if<ResampleJob>(&any)) return layer(*job);
  if (const auto* const job = std::get_if<GridJob>(&any)) return layer(*job);
  if (const auto* const job = std::get_if<GatherJob>(&any)) return run_gather(backend, *job);
  if (const auto* const job = std::get_if<TopologyJob>(&any)) return make_topology(backend, *job);
  const auto& scan = std::get<ScanJob>(any);
  with_element_type(scan.arrays.values.type, [&]<class T>(T /*element*/) { scan_array<T>(backend, scan, quick); });
}

}  // namespace ordito::kernels
