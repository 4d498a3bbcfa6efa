// The public functions. Each checks its sizes, describes itself as a Job, and runs that on the host or on a stream.
#include "arrays.hpp"
#include "device.hpp"

namespace ordito {
namespace {

using kernels::Job;

struct Call {
  const char* operation;
  Job job;
};

void require(bool holds, const char* operation, const char* message) {
  if (!holds) throw Error(std::string("ordito::") + operation + ": " + message);
}

Call mesh_call(const char* operation, const Mesh& mesh, std::span<float> out, std::size_t samples = 0) {
  require(mesh.vertices.size() % 3 == 0, operation, "the vertices must have three floats each");
  require(mesh.faces.size() % 3 == 0, operation, "the faces must have three indices each");
  Call call{operation, {}};
  call.job.mesh = {mesh.vertices.data(), mesh.faces.data(), mesh.vertices.size() / 3, mesh.faces.size() / 3};
  call.job.samples = samples;
  call.job.out = out.data();
  require(std::max(call.job.mesh.vertex_count, call.job.mesh.face_count) <= kernels::kMaxMeshElements, operation,
          "the mesh is past the limit of 700 million vertices or faces");
  require(samples <= kernels::kMaxSamples, operation, "there are more than 700 million samples");
  const kernels::Operation& info = kernels::operation_named(operation);
  require(!info.draws_samples || !mesh.faces.empty(), operation, "the mesh has no faces");
  require(out.size() == info.shape(call.job).size(), operation, "the output has the wrong size");
  return call;
}

Call sample_call(const Mesh& mesh, std::uint64_t seed, std::span<float> points, std::span<std::int32_t> faces) {
  Call call = mesh_call("sample", mesh, points, points.size() / 3);
  require(faces.empty() || faces.size() == call.job.samples, "sample", "faces must be empty or have one a sample");
  call.job.seed = seed;
  call.job.out_faces = faces.empty() ? nullptr : faces.data();
  return call;
}

Call gradient_call(const Mesh& mesh, std::uint64_t seed, std::span<const float> upstream, std::span<float> gradient) {
  require(upstream.size() % 3 == 0, "gradient", "upstream must have three floats a sample");
  Call call = mesh_call("gradient", mesh, gradient, upstream.size() / 3);
  call.job.seed = seed;
  call.job.upstream = upstream.data();
  return call;
}

Call array_call(const char* operation, std::span<const float> values, std::span<float> out) {
  require(std::max(values.size(), out.size()) <= kernels::kMaxValues, operation, "there are over 2 billion values");
  Call call{operation, {}};
  call.job.on_arrays = true;
  call.job.arrays = {.values = values.data(), .rows = values.size(), .groups = out.size()};
  call.job.out = out.data();
  return call;
}

Call scatter_call(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums) {
  Call call = array_call("scatter", values, sums);
  const std::size_t columns = index.empty() ? 1 : values.size() / index.size();
  require(columns > 0 && columns * index.size() == values.size(), "scatter", "values must have a row for each index");
  require(sums.size() % columns == 0, "scatter", "sums must have as many columns as values");
  call.job.arrays = {values.data(), index.data(), index.size(), columns, sums.size() / columns};
  return call;
}

kernels::Mode mode_of(const Options& options) {
  return options.deterministic.value_or(deterministic()) ? kernels::Mode::exact : kernels::Mode::ordinary;
}

void run_on_host(Call call, const Options& options) {
  call.job.mode = mode_of(options);
  const kernels::Operation& operation = kernels::operation_named(call.operation);
  const auto cpu = kernels::open_cpu();
  if (options.validate) cpu->validate(operation, call.job);
  cpu->start(operation, call.job);
}

void run_on_stream(Call call, cuda::Stream stream, const Options& options) {
  call.job.mode = mode_of(options);
  kernels::start_on_stream(kernels::operation_named(call.operation), call.job, options.validate, stream);
}

}  // namespace

float volume(const Mesh& mesh, const Options& options) {
  float result = 0;
  run_on_host(mesh_call("volume", mesh, {&result, 1}), options);
  return result;
}

float area(const Mesh& mesh, const Options& options) {
  float result = 0;
  run_on_host(mesh_call("area", mesh, {&result, 1}), options);
  return result;
}

void vertex_areas(const Mesh& mesh, std::span<float> areas, const Options& options) {
  run_on_host(mesh_call("scatter", mesh, areas), options);
}

void normals(const Mesh& mesh, std::span<float> normals, const Options& options) {
  run_on_host(mesh_call("normals", mesh, normals), options);
}

void sample(const Mesh& mesh, std::uint64_t seed, std::span<float> points, std::span<std::int32_t> faces,
            const Options& options) {
  run_on_host(sample_call(mesh, seed, points, faces), options);
}

void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const float> upstream, std::span<float> gradient,
              const Options& options) {
  run_on_host(gradient_call(mesh, seed, upstream, gradient), options);
}

float sum(std::span<const float> values, const Options& options) {
  float result = 0;
  run_on_host(array_call("sum", values, {&result, 1}), options);
  return result;
}

void scatter(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums,
             const Options& options) {
  run_on_host(scatter_call(values, index, sums), options);
}

namespace cuda {

void volume(const Mesh& mesh, float* volume, Stream stream, const Options& options) {
  run_on_stream(mesh_call("volume", mesh, {volume, 1}), stream, options);
}

void area(const Mesh& mesh, float* area, Stream stream, const Options& options) {
  run_on_stream(mesh_call("area", mesh, {area, 1}), stream, options);
}

void vertex_areas(const Mesh& mesh, std::span<float> areas, Stream stream, const Options& options) {
  run_on_stream(mesh_call("scatter", mesh, areas), stream, options);
}

void normals(const Mesh& mesh, std::span<float> normals, Stream stream, const Options& options) {
  run_on_stream(mesh_call("normals", mesh, normals), stream, options);
}

void sample(const Mesh& mesh, std::uint64_t seed, std::span<float> points, std::span<std::int32_t> faces, Stream stream,
            const Options& options) {
  run_on_stream(sample_call(mesh, seed, points, faces), stream, options);
}

void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const float> upstream, std::span<float> gradient,
              Stream stream, const Options& options) {
  run_on_stream(gradient_call(mesh, seed, upstream, gradient), stream, options);
}

void sum(std::span<const float> values, float* sum, Stream stream, const Options& options) {
  run_on_stream(array_call("sum", values, {sum, 1}), stream, options);
}

void scatter(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums, Stream stream,
             const Options& options) {
  const Call call = scatter_call(values, index, sums);
  const kernels::ArrayView& arrays = call.job.arrays;
  if (mode_of(options) == kernels::Mode::ordinary) return run_on_stream(call, stream, options);
  const auto matrix = [](const void* data, ordito_type type, std::size_t rows, std::size_t columns) {
    const auto width = static_cast<std::int64_t>(columns);
    return ordito_array{const_cast<void*>(data), type, static_cast<std::int64_t>(rows), width, width, 1};
  };
  kernels::start_on_stream(
      {matrix(values.data(), ORDITO_FLOAT32, arrays.rows, arrays.columns),
       matrix(index.data(), ORDITO_INT32, arrays.rows, 1),
       matrix(sums.data(), ORDITO_FLOAT32, arrays.groups, arrays.columns), false, options.validate},
      stream, {});
}

void release_scratch() { kernels::release_stream_scratch(); }

}  // namespace cuda
}  // namespace ordito
