// The operations of <ordito/ordito.hpp> on device memory, with the same bits. No CUDA header is needed to include it.
//
// Every span and pointer refers to memory of the calling thread's current device. Work is queued on `stream`, and
// results are ready when the stream reaches that point. A call waits for the stream only to validate its input (see
// Options::validate) or to grow its scratch memory. One that does not validate can be captured in a graph, which then
// allocates its scratch. In a build without CUDA every function throws Error.
#pragma once

#include <functional>
#include <ordito/ordito.hpp>

struct CUstream_st;

namespace ordito::cuda {

/// The same type as cudaStream_t.
using Stream = CUstream_st*;

ORDITO_API void volume(const Mesh& mesh, float* volume, Stream stream, const Options& options = {});
ORDITO_API void area(const Mesh& mesh, float* area, Stream stream, const Options& options = {});
ORDITO_API void vertex_areas(const Mesh& mesh, std::span<float> areas, Stream stream, const Options& options = {});
ORDITO_API void normals(const Mesh& mesh, std::span<float> normals, Stream stream, const Options& options = {});
ORDITO_API void sample(const Mesh& mesh, std::uint64_t seed, std::span<float> points, std::span<std::int32_t> faces,
                       Stream stream, const Options& options = {});
ORDITO_API void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const float> upstream,
                         std::span<float> gradient, Stream stream, const Options& options = {});
ORDITO_API void sum(std::span<const float> values, float* sum, Stream stream, const Options& options = {});
ORDITO_API void scatter(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums,
                        Stream stream, const Options& options = {});

namespace f64 {

using Mesh = ordito::f64::Mesh;

ORDITO_API void volume(const Mesh& mesh, double* volume, Stream stream, const Options& options = {});
ORDITO_API void area(const Mesh& mesh, double* area, Stream stream, const Options& options = {});
ORDITO_API void vertex_areas(const Mesh& mesh, std::span<double> areas, Stream stream, const Options& options = {});
ORDITO_API void normals(const Mesh& mesh, std::span<double> normals, Stream stream, const Options& options = {});
ORDITO_API void sample(const Mesh& mesh, std::uint64_t seed, std::span<double> points, std::span<std::int32_t> faces,
                       Stream stream, const Options& options = {});
ORDITO_API void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const double> upstream,
                         std::span<double> gradient, Stream stream, const Options& options = {});

}  // namespace f64

/// Until the scope ends, this thread's calls take all their scratch from `allocate`. It gives device memory that is
/// aligned to 32 bytes, and is the caller's again once the stream has passed the call's work.
class ORDITO_API ScratchScope {
 public:
  explicit ScratchScope(std::function<void*(std::size_t bytes)> allocate);
  ~ScratchScope();
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;

 private:
  std::function<void*(std::size_t)> outer_;
};

/// Frees the scratch memory that finished calls keep for the next one. Call it before cudaDeviceReset or cuCtxDestroy.
ORDITO_API void release_scratch();

}  // namespace ordito::cuda
