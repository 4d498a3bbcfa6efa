// The public functions. Each checks its sizes, describes itself as a Job, and runs that on the host or on a stream.
#include <ordito/typed.hpp>
#include <utility>

#include "calls.hpp"

namespace ordito {
namespace {

using api::Call;
using api::require;

template <class AnyMesh, class T>
Call mesh_call(const char* operation, const AnyMesh& mesh, std::span<T> out, std::size_t samples = 0) {
  require(mesh.vertices.size() % 3 == 0, operation, "the vertices must have three floats each");
  require(mesh.faces.size() % 3 == 0, operation, "the faces must have three indices each");
  const ordito_mesh plain{mesh.vertices.data(), mesh.faces.data(), std::ssize(mesh.vertices) / 3,
                          std::ssize(mesh.faces) / 3, kTypeOf<T>};
  const Call call = api::mesh_call(operation, &plain, out.data(), static_cast<std::int64_t>(samples));
  require(out.size() == kernels::operation_named(operation).shape(call.job).size(), operation,
          "the output has the wrong size");
  return call;
}

template <class AnyMesh, class T>
Call sample_call(const AnyMesh& mesh, std::uint64_t seed, std::span<T> points, std::span<std::int32_t> faces) {
  Call call = mesh_call("sample", mesh, points, points.size() / 3);
  require(faces.empty() || faces.size() == call.job.samples, "sample", "faces must be empty or have one a sample");
  call.job.seed = seed;
  call.job.out_faces = faces.empty() ? nullptr : faces.data();
  return call;
}

template <class AnyMesh, class T>
Call gradient_call(const AnyMesh& mesh, std::uint64_t seed, std::span<const T> upstream, std::span<T> gradient) {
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

std::size_t columns_of(std::size_t values, std::size_t rows, std::size_t sums) {
  const std::size_t columns = rows == 0 ? 1 : values / rows;
  require(columns > 0 && columns * rows == values, "scatter", "values must have a row for each index");
  require(sums % columns == 0, "scatter", "sums must have as many columns as values");
  return columns;
}

Call scatter_call(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums) {
  Call call = array_call("scatter", values, sums);
  const std::size_t columns = columns_of(values.size(), index.size(), sums.size());
  call.job.arrays = {values.data(), index.data(), index.size(), columns, sums.size() / columns};
  return call;
}

bool is_exact(const Options& options) { return options.deterministic.value_or(deterministic()); }

api::Place place_of(std::uint32_t flags, const Options& options, cuda::Stream stream) {
  return {flags | (options.validate ? 0 : ORDITO_UNCHECKED), stream, api::scope_lender()};
}

void run(Call call, const Options& options, std::uint32_t flags, cuda::Stream stream) {
  call.job.mode = is_exact(options) ? kernels::Mode::exact : kernels::Mode::ordinary;
  api::run(call, place_of(flags, options, stream));
}

void run_on_host(const Call& call, const Options& options) { run(call, options, 0, nullptr); }

void run_on_stream(const Call& call, cuda::Stream stream, const Options& options) {
  run(call, options, ORDITO_ON_CUDA, stream);
}

template <class T, class AnyMesh>
T number_of(const char* operation, const AnyMesh& mesh, const Options& options) {
  T result = 0;
  run_on_host(mesh_call(operation, mesh, std::span(&result, 1)), options);
  return result;
}

}  // namespace

float volume(const Mesh& mesh, const Options& options) { return number_of<float>("volume", mesh, options); }

float area(const Mesh& mesh, const Options& options) { return number_of<float>("area", mesh, options); }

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

namespace f64 {

double volume(const Mesh& mesh, const Options& options) { return number_of<double>("volume", mesh, options); }

double area(const Mesh& mesh, const Options& options) { return number_of<double>("area", mesh, options); }

void vertex_areas(const Mesh& mesh, std::span<double> areas, const Options& options) {
  run_on_host(mesh_call("scatter", mesh, areas), options);
}

void normals(const Mesh& mesh, std::span<double> normals, const Options& options) {
  run_on_host(mesh_call("normals", mesh, normals), options);
}

void sample(const Mesh& mesh, std::uint64_t seed, std::span<double> points, std::span<std::int32_t> faces,
            const Options& options) {
  run_on_host(sample_call(mesh, seed, points, faces), options);
}

void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const double> upstream, std::span<double> gradient,
              const Options& options) {
  run_on_host(gradient_call(mesh, seed, upstream, gradient), options);
}

}  // namespace f64

void detail::sum(const ordito_array& values, void* sum, std::uint32_t flags, cuda::Stream stream) {
  api::run(api::sum_job(&values, sum), place_of(flags, {}, stream));
}

void detail::scatter(ordito_array values, const ordito_array& index, ordito_array sums, std::uint32_t flags,
                     const Options& options, cuda::Stream stream) {
  const auto columns = static_cast<std::int64_t>(columns_of(values.rows, index.rows, sums.rows));
  for (ordito_array* array : {&values, &sums})
    *array = {array->data, array->type, array->rows / columns, columns, columns, 1};
  api::run(api::scatter_job(&values, &index, &sums), place_of(flags, options, stream));
}

namespace cuda {

void volume(const Mesh& mesh, float* volume, Stream stream, const Options& options) {
  run_on_stream(mesh_call("volume", mesh, std::span(volume, 1)), stream, options);
}

void area(const Mesh& mesh, float* area, Stream stream, const Options& options) {
  run_on_stream(mesh_call("area", mesh, std::span(area, 1)), stream, options);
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
  if (!is_exact(options)) return run_on_stream(scatter_call(values, index, sums), stream, options);
  detail::scatter(detail::column(values), detail::column(index), detail::column(sums), ORDITO_ON_CUDA, options, stream);
}

namespace f64 {

void volume(const Mesh& mesh, double* volume, Stream stream, const Options& options) {
  run_on_stream(mesh_call("volume", mesh, std::span(volume, 1)), stream, options);
}

void area(const Mesh& mesh, double* area, Stream stream, const Options& options) {
  run_on_stream(mesh_call("area", mesh, std::span(area, 1)), stream, options);
}

void vertex_areas(const Mesh& mesh, std::span<double> areas, Stream stream, const Options& options) {
  run_on_stream(mesh_call("scatter", mesh, areas), stream, options);
}

void normals(const Mesh& mesh, std::span<double> normals, Stream stream, const Options& options) {
  run_on_stream(mesh_call("normals", mesh, normals), stream, options);
}

void sample(const Mesh& mesh, std::uint64_t seed, std::span<double> points, std::span<std::int32_t> faces,
            Stream stream, const Options& options) {
  run_on_stream(sample_call(mesh, seed, points, faces), stream, options);
}

void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const double> upstream, std::span<double> gradient,
              Stream stream, const Options& options) {
  run_on_stream(gradient_call(mesh, seed, upstream, gradient), stream, options);
}

}  // namespace f64

ScratchScope::ScratchScope(std::function<void*(std::size_t)> allocate)
    : outer_(std::exchange(api::scope_lender(), std::move(allocate))) {}

ScratchScope::~ScratchScope() { api::scope_lender() = std::move(outer_); }

void release_scratch() { kernels::release_stream_scratch(); }

}  // namespace cuda
}  // namespace ordito
