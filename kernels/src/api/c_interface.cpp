// The C functions. Each describes itself as a job, and turns what is thrown into a status.
#include <array>
#include <atomic>
#include <cstdio>

#include "calls.hpp"

namespace ordito {
namespace {

thread_local std::array<char, 256> last_error;
thread_local ordito_scopes scopes{-1, nullptr};
std::atomic<int> mode_of_process = 1;

template <class Work>
ordito_status status_of(const Work& work) noexcept {
  try {
    work();
    return ORDITO_OK;
  } catch (const std::exception& error) {
    std::snprintf(last_error.data(), last_error.size(), "%s", error.what());
    if (dynamic_cast<const kernels::BadInput*>(&error) != nullptr) return ORDITO_BAD_ARGUMENT;
    if (dynamic_cast<const kernels::BadIndex*>(&error) != nullptr) return ORDITO_BAD_INDEX;
    if (dynamic_cast<const kernels::PastLimit*>(&error) != nullptr) return ORDITO_PAST_LIMIT;
    const bool is_full = dynamic_cast<const kernels::OutOfMemory*>(&error) != nullptr ||
                         dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    return is_full ? ORDITO_OUT_OF_MEMORY : ORDITO_DEVICE_ERROR;
  }
}

template <class Describe>
ordito_status status_of(const ordito_call* call, const Describe& describe) noexcept {
  return status_of([&] { api::run(describe(), call != nullptr ? *call : ordito_call{}); });
}

}  // namespace
}  // namespace ordito

using namespace ordito;
using Gathered = kernels::GatherJob::Kind;

ordito_status ordito_sum(const ordito_array* values, void* sum, const ordito_call* call) {
  return status_of(call, [&] { return api::sum_call(values, sum); });
}

ordito_status ordito_scatter(const ordito_array* values, const ordito_array* index, const ordito_array* sums,
                             const ordito_call* call) {
  return status_of(call, [&] { return api::scatter_call(values, index, sums); });
}

ordito_status ordito_cumsum(const ordito_array* values, void* sums, const ordito_call* call) {
  return status_of(call, [&] { return api::scan_job(values, sums); });
}

ordito_status ordito_volume(const ordito_mesh* mesh, void* volume, const ordito_call* call) {
  return status_of(call, [&] { return api::mesh_call("volume", mesh, volume); });
}

ordito_status ordito_area(const ordito_mesh* mesh, void* area, const ordito_call* call) {
  return status_of(call, [&] { return api::mesh_call("area", mesh, area); });
}

ordito_status ordito_vertex_areas(const ordito_mesh* mesh, void* areas, const ordito_call* call) {
  return status_of(call, [&] {
    return api::Call{"scatter", api::mesh_call("scatter", mesh, areas).job, Gathered::vertex_areas};
  });
}

ordito_status ordito_normals(const ordito_mesh* mesh, void* normals, const ordito_call* call) {
  return status_of(call, [&] {
    return api::Call{"normals", api::mesh_call("normals", mesh, normals).job, Gathered::normals};
  });
}

ordito_status ordito_sample(const ordito_mesh* mesh, uint64_t seed, int64_t samples, void* points, int32_t* faces,
                            const ordito_call* call) {
  return status_of(call, [&] {
    api::Call sample = api::mesh_call("sample", mesh, points, samples);
    sample.job.seed = seed;
    sample.job.out_faces = faces;
    return sample;
  });
}

ordito_status ordito_gradient(const ordito_mesh* mesh, uint64_t seed, int64_t samples, const void* upstream,
                              void* gradient, const ordito_call* call) {
  return status_of(call, [&] {
    api::Call backward = api::mesh_call("gradient", mesh, gradient, samples);
    api::require(upstream != nullptr || samples == 0, "gradient", "upstream is a null pointer");
    backward.job.seed = seed;
    backward.job.upstream = upstream;
    return backward;
  });
}

ordito_status ordito_volume_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                     const ordito_call* call) {
  return status_of(call,
                   [&] { return api::backward_call("volume", Gathered::volume_backward, mesh, upstream, gradient); });
}

ordito_status ordito_area_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                   const ordito_call* call) {
  return status_of(call, [&] { return api::backward_call("area", Gathered::area_backward, mesh, upstream, gradient); });
}

ordito_status ordito_vertex_areas_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                           const ordito_call* call) {
  return status_of(
      call, [&] { return api::backward_call("scatter", Gathered::vertex_areas_backward, mesh, upstream, gradient); });
}

ordito_status ordito_normals_backward(const ordito_mesh* mesh, const void* upstream, void* gradient,
                                      const ordito_call* call) {
  return status_of(call,
                   [&] { return api::backward_call("normals", Gathered::normals_backward, mesh, upstream, gradient); });
}

ordito_status ordito_make_topology(const ordito_mesh* mesh, int32_t* words, ordito_topology* topology,
                                   const ordito_call* call) {
  return status_of(call, [&] { return api::topology_job(mesh, words, topology); });
}

ordito_status ordito_resample_backward(const ordito_image* upstream, const ordito_axis* axes,
                                       const ordito_image* chosen, const ordito_image* gradient,
                                       const ordito_call* call) {
  return status_of(call, [&] { return api::resample_job(upstream, axes, chosen, gradient); });
}

ordito_status ordito_grid_sample_backward(const ordito_image* upstream, const ordito_image* input,
                                          const ordito_image* grid, const ordito_sampling* sampling,
                                          void* input_gradient, void* grid_gradient, const ordito_call* call) {
  return status_of(call, [&] { return api::grid_job(upstream, input, grid, sampling, input_gradient, grid_gradient); });
}

ordito_scopes* ordito_scopes_of_thread() { return &scopes; }

int ordito_mode_of_process() { return mode_of_process; }

void ordito_set_mode_of_process(int on) { mode_of_process = on != 0 ? 1 : 0; }

ordito_status ordito_release_scratch() { return status_of(kernels::release_stream_scratch); }

const char* ordito_last_error() { return last_error.data(); }
