// From the arguments of the C interface to jobs: checks of sizes, and the choice between the host and a stream.
#pragma once

#include "device.hpp"

namespace ordito::api {

void require(bool holds, const char* message);
void require(bool holds, const char* operation, const char* message);
void require_within_limit(bool holds, const char* message);

/// Throws unless it is an array of a type from `first` to `last`.
const ordito_array& checked(const ordito_array* array, ordito_type first, ordito_type last, const char* wrong_type);
const ordito_array& checked_floats(const ordito_array* array);

[[nodiscard]] kernels::ResampleJob resample_job(const ordito_image* upstream, const ordito_axis* axes,
                                                const ordito_image* chosen, const ordito_image* gradient);
[[nodiscard]] kernels::GridJob grid_job(const ordito_image* upstream, const ordito_image* input,
                                        const ordito_image* grid, const ordito_sampling* sampling, void* input_gradient,
                                        void* grid_gradient);

struct Call {
  const char* operation;
  kernels::Job job;
  std::optional<kernels::GatherJob::Kind> gathered = {};  ///< The same work, as the vertices gather it.
};

[[nodiscard]] Call sum_call(const ordito_array* values, void* sum);
[[nodiscard]] Call scatter_call(const ordito_array* values, const ordito_array* index, const ordito_array* sums);
[[nodiscard]] Call mesh_call(const char* operation, const ordito_mesh* mesh, void* out, std::int64_t samples = 0);
[[nodiscard]] Call backward_call(const char* operation, kernels::GatherJob::Kind kind, const ordito_mesh* mesh,
                                 const void* upstream, void* gradient);
[[nodiscard]] kernels::ScanJob scan_job(const ordito_array* values, void* sums);
[[nodiscard]] kernels::TopologyJob topology_job(const ordito_mesh* mesh, std::int32_t* words, ordito_topology* made);

void run(const kernels::LibraryJob& layer, const ordito_call& how);
void run(kernels::ScanJob job, const ordito_call& how);
void run(kernels::TopologyJob job, const ordito_call& how);
void run(Call call, const ordito_call& how);

}  // namespace ordito::api
