#include "calls.hpp"

#include <array>
#include <utility>

namespace ordito::api {
namespace {

kernels::ScratchAllocator allocator_of(const ordito_call& how) {
  if (how.allocate == nullptr) return {};
  return [&how](std::size_t bytes) {
    void* memory = how.allocate(bytes, how.user);
    if (memory == nullptr)
      throw kernels::OutOfMemory("the caller's allocator refused " + std::to_string(bytes) + " bytes");
    return memory;
  };
}

bool has(const ordito_call& how, std::uint32_t flag) {
  require(how.flags < 2 * ORDITO_KEEP_ZEROS, "a flag is unknown");
  return (how.flags & flag) != 0;
}

std::string named(const char* operation, const char* message) {
  return std::string("ordito::") + operation + ": " + message;
}

Call array_call(const char* operation, const kernels::Arrays& arrays) {
  Call call{operation, {}};
  call.job.on_arrays = true;
  call.job.arrays = arrays;
  call.job.out = arrays.out.data;
  return call;
}

kernels::Job::Mesh checked_faces(const char* operation, const ordito_mesh* mesh) {
  if (mesh == nullptr) throw kernels::BadInput("the mesh is a null pointer");
  require(mesh->vertex_count >= 0 && mesh->face_count >= 0, operation, "a count is negative");
  const kernels::Job::Mesh checked{mesh->vertices, mesh->faces, static_cast<std::size_t>(mesh->vertex_count),
                                   static_cast<std::size_t>(mesh->face_count)};
  if (std::max(checked.vertex_count, checked.face_count) > kernels::kMaxMeshElements)
    throw kernels::PastLimit(named(operation, "the mesh is past the limit of 700 million vertices or faces"));
  require(mesh->faces != nullptr || mesh->face_count == 0, operation, "the mesh's data is a null pointer");
  return checked;
}

/// The flags say what the faces point to.
void resolve_faces(const char* operation, kernels::Job::Mesh& mesh, const ordito_call& how) {
  if (has(how, ORDITO_INT64_FACES)) mesh.wide_faces = reinterpret_cast<const std::int64_t*>(mesh.faces);
  if (!has(how, ORDITO_TOPOLOGY)) return;
  mesh.topology = reinterpret_cast<const ordito_topology*>(mesh.faces);
  if (mesh.topology == nullptr || mesh.wide_faces != nullptr) throw kernels::BadInput("the faces are no topology");
  require(std::cmp_equal(mesh.topology->vertex_count, mesh.vertex_count) &&
              std::cmp_equal(mesh.topology->face_count, mesh.face_count),
          operation, "the topology was made for another number of vertices or faces");
  mesh.faces = mesh.topology->words;
}

void dispatch(const kernels::Task& task, const ordito_call& how) {
  if (!has(how, ORDITO_ON_CUDA)) return kernels::open_cpu()->start(task);
  kernels::start_on_stream(task, static_cast<cuda::Stream>(how.stream), allocator_of(how));
}

kernels::Mode mode_of(const ordito_call& how) {
  return has(how, ORDITO_ORDINARY) ? kernels::Mode::ordinary : kernels::Mode::exact;
}

}  // namespace

void require(bool holds, const char* message) {
  if (!holds) throw kernels::BadInput(message);
}

void require(bool holds, const char* operation, const char* message) {
  if (!holds) throw kernels::BadInput(named(operation, message));
}

void require_within_limit(bool holds, const char* message) {
  if (!holds) throw kernels::PastLimit(message);
}

const ordito_array& checked(const ordito_array* array, ordito_type first, ordito_type last, const char* wrong_type) {
  constexpr std::array<std::uintptr_t, 6> kSizes{2, 2, 4, 8, 4, 8};
  constexpr auto kMost = static_cast<std::int64_t>(kernels::kMaxValues);
  if (array == nullptr) throw kernels::BadInput("an array is a null pointer");
  require(array->type >= first && array->type <= last, wrong_type);
  require(array->rows >= 0 && array->columns >= 0, "an array has a negative size");
  require_within_limit(array->rows <= kMost && array->columns <= kMost && array->rows * array->columns <= kMost,
                       "there are over 2 billion values");
  require(array->data != nullptr || array->rows * array->columns == 0, "an array's data is a null pointer");
  require(reinterpret_cast<std::uintptr_t>(array->data) % kSizes[array->type] == 0,
          "an array is not aligned to its elements");
  return *array;
}

const ordito_array& checked_floats(const ordito_array* array) {
  return checked(array, ORDITO_FLOAT16, ORDITO_FLOAT64, "values and sums must have a floating-point type");
}

Call sum_call(const ordito_array* values, void* sum) {
  const ordito_array out{sum, checked_floats(values).type, 1, 1, 1, 1};
  return array_call("sum", {*values, std::nullopt, checked_floats(&out)});
}

Call scatter_call(const ordito_array* values, const ordito_array* index, const ordito_array* sums) {
  const kernels::Arrays arrays{checked_floats(values),
                               checked(index, ORDITO_INT32, ORDITO_INT64, "the index must be of int32 or int64"),
                               checked_floats(sums)};
  require(index->rows == values->rows && index->columns == 1, "values must have a row for each index");
  require(sums->columns == values->columns, "sums must have as many columns as values");
  require(sums->type == values->type, "sums must have the type of values");
  require(sums->rows * sums->columns == 0 ||
              ((sums->rows == 1 || sums->row_stride != 0) && (sums->columns == 1 || sums->column_stride != 0)),
          "the sums overlap each other");
  return array_call("scatter", arrays);
}

Call mesh_call(const char* operation, const ordito_mesh* mesh, void* out, std::int64_t samples) {
  Call call{operation, {}};
  kernels::Job& job = call.job;
  job.mesh = checked_faces(operation, mesh);
  require(mesh->type == ORDITO_FLOAT32 || mesh->type == ORDITO_FLOAT64, operation,
          "the vertices must be float32 or float64");
  require(samples >= 0, operation, "a count is negative");
  job.dtype = mesh->type == ORDITO_FLOAT64 ? kernels::Dtype::float64 : kernels::Dtype::float32;
  job.samples = static_cast<std::size_t>(samples);
  job.out = out;
  if (job.samples > kernels::kMaxSamples)
    throw kernels::PastLimit(named(operation, "there are more than 700 million samples"));
  require(mesh->vertices != nullptr || mesh->vertex_count == 0, operation, "the mesh's data is a null pointer");
  require(!kernels::operation_named(operation).draws_samples || mesh->face_count > 0, operation,
          "the mesh has no faces");
  return call;
}

Call backward_call(const char* operation, kernels::GatherJob::Kind kind, const ordito_mesh* mesh, const void* upstream,
                   void* gradient) {
  Call call = mesh_call(operation, mesh, gradient);
  require((upstream != nullptr && gradient != nullptr) || mesh->vertex_count == 0, operation,
          "upstream or the gradient is a null pointer");
  call.job.upstream = upstream;
  call.gathered = kind;
  return call;
}

kernels::ScanJob scan_job(const ordito_array* values, void* sums) {
  const std::int64_t count = checked_floats(values).rows * values->columns;
  require((values->columns <= 1 || values->column_stride == 1) &&
              (values->rows <= 1 || values->row_stride == values->columns),
          "cumsum", "the values must be contiguous");
  const ordito_array out{sums, values->type, count, 1, 1, 1};
  return {{{values->data, values->type, count, 1, 1, 1}, std::nullopt, checked_floats(&out)}};
}

kernels::TopologyJob topology_job(const ordito_mesh* mesh, std::int32_t* words, ordito_topology* made) {
  const kernels::TopologyJob job{checked_faces("Topology", mesh), words, made};
  require(made != nullptr && (words != nullptr || mesh->vertex_count == 0), "Topology", "the output is a null pointer");
  return job;
}

void run(const kernels::LibraryJob& layer, const ordito_call& how) {
  require(!has(how, ORDITO_ACCUMULATE), "a backward pass cannot add into its output");
  dispatch(layer, how);
}

void run(kernels::ScanJob job, const ordito_call& how) {
  require(!has(how, ORDITO_ACCUMULATE), "cumsum", "it cannot add into its output");
  job.mode = mode_of(how);
  dispatch(job, how);
}

void run(kernels::TopologyJob job, const ordito_call& how) {
  resolve_faces("Topology", job.mesh, how);
  dispatch(job, how);
}

void run(Call call, const ordito_call& how) {
  using Kind = kernels::GatherJob::Kind;
  const kernels::Operation& operation = kernels::operation_named(call.operation);
  kernels::Job& job = call.job;
  require(job.on_arrays || !has(how, ORDITO_ACCUMULATE), call.operation, "it cannot add into its output");
  job.arrays.accumulate = has(how, ORDITO_ACCUMULATE);
  job.keeps_zeros = has(how, ORDITO_KEEP_ZEROS);
  job.mode = mode_of(how);
  if (!job.on_arrays) resolve_faces(call.operation, job.mesh, how);
  if (!has(how, ORDITO_UNCHECKED) && (!job.on_arrays || job.arrays.index)) job.checking = kernels::Checking::waits;
  if (has(how, ORDITO_ASSERT) && job.arrays.index) job.checking = kernels::Checking::asserts;
  if (call.gathered && *call.gathered >= Kind::volume_backward)
    return dispatch(kernels::GatherJob{*call.gathered, job}, how);

  require(job.out != nullptr || operation.shape(job).size() == 0, call.operation, "the output is a null pointer");
  if (call.gathered && job.mesh.topology != nullptr && job.mode == kernels::Mode::exact)
    return dispatch(kernels::GatherJob{*call.gathered, job}, how);
  dispatch(kernels::OperationJob{&operation, job}, how);
}

}  // namespace ordito::api
