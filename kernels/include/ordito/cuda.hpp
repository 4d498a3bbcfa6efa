// The operations of <ordito/ordito.hpp> on device memory, with the same bits. No CUDA header is needed to include it.
//
// Every span and pointer refers to memory of the calling thread's current device. Work is queued on `stream`, and
// results are ready when the stream reaches that point. A call waits for the stream only to validate its input (see
// Options::validate) or to grow its scratch memory. One that does not validate can be captured in a graph, which then
// allocates its scratch. In a build without CUDA every function throws Error.
#pragma once

#include <ordito/ordito.hpp>

struct CUstream_st;

namespace ordito::cuda {

/// The same type as cudaStream_t.
using Stream = CUstream_st*;

/// It lies in `memory`, which has Topology::words_for words and must outlast it. It waits for the stream.
template <class Faces = std::span<const std::int32_t>>
[[nodiscard]] Topology topology(const Faces& faces, std::size_t vertex_count, std::span<std::int32_t> memory,
                                Stream stream) {
  return Topology(detail::Call({}, ORDITO_ON_CUDA, stream).make_topology(faces, vertex_count, memory));
}

template <class T = float, class Index = std::int32_t>
void volume(const BasicMesh<T, Index>& mesh, T* volume, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).template measure<T>(ordito_volume, "volume", mesh, {volume, 1}, 1);
}

template <class T = float, class Index = std::int32_t>
void area(const BasicMesh<T, Index>& mesh, T* area, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).template measure<T>(ordito_area, "area", mesh, {area, 1}, 1);
}

template <class T = float, class Index = std::int32_t>
void vertex_areas(const BasicMesh<T, Index>& mesh, SpanOf<T> areas, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream)
      .measure(ordito_vertex_areas, "vertex_areas", mesh, areas, mesh.vertices.size() / 3);
}

template <class T = float, class Index = std::int32_t>
void normals(const BasicMesh<T, Index>& mesh, SpanOf<T> normals, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).measure(ordito_normals, "normals", mesh, normals, mesh.vertices.size());
}

template <class T = float, class Index = std::int32_t>
void sample(const BasicMesh<T, Index>& mesh, std::uint64_t seed, SpanOf<T> points, std::span<std::int32_t> faces,
            Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).sample(mesh, seed, points, faces);
}

template <class T = float, class Index = std::int32_t>
void gradient(const BasicMesh<T, Index>& mesh, std::uint64_t seed, SpanOf<const T> upstream, SpanOf<T> gradient,
              Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).gradient(mesh, seed, upstream, gradient);
}

template <class T = float, class Index = std::int32_t>
void volume_backward(const BasicMesh<T, Index>& mesh, const T* upstream, SpanOf<T> gradient, Stream stream,
                     const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream)
      .backward<T>(ordito_volume_backward, "volume_backward", mesh, {upstream, 1}, 1, gradient);
}

template <class T = float, class Index = std::int32_t>
void area_backward(const BasicMesh<T, Index>& mesh, const T* upstream, SpanOf<T> gradient, Stream stream,
                   const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream)
      .backward<T>(ordito_area_backward, "area_backward", mesh, {upstream, 1}, 1, gradient);
}

template <class T = float, class Index = std::int32_t>
void vertex_areas_backward(const BasicMesh<T, Index>& mesh, SpanOf<const T> upstream, SpanOf<T> gradient, Stream stream,
                           const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream)
      .backward<T>(ordito_vertex_areas_backward, "vertex_areas_backward", mesh, upstream, mesh.vertices.size() / 3,
                   gradient);
}

template <class T = float, class Index = std::int32_t>
void normals_backward(const BasicMesh<T, Index>& mesh, SpanOf<const T> upstream, SpanOf<T> gradient, Stream stream,
                      const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream)
      .backward<T>(ordito_normals_backward, "normals_backward", mesh, upstream, mesh.vertices.size(), gradient);
}

template <class Values = std::span<const float>, class Sums = std::span<Element<Values>>>
void cumsum(const Values& values, Sums&& sums, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).cumsum(values, sums);
}

template <class Values = std::span<const float>>
void sum(const Values& values, Element<Values>* sum, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).sum(values, sum);
}

template <class Values = std::span<const float>>
void sum_into(const Values& values, Element<Values>* sum, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA | ORDITO_ACCUMULATE, stream).sum(values, sum);
}

template <class Values = std::span<const float>, class Index = std::span<const std::int32_t>,
          class Sums = std::span<Element<Values>>>
void scatter(const Values& values, const Index& index, Sums&& sums, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA, stream).scatter(values, index, sums);
}

template <class Values = std::span<const float>, class Index = std::span<const std::int32_t>,
          class Sums = std::span<Element<Values>>>
void scatter_into(const Values& values, const Index& index, Sums&& sums, Stream stream, const Options& options = {}) {
  detail::Call(options, ORDITO_ON_CUDA | ORDITO_ACCUMULATE, stream).scatter(values, index, sums);
}

/// Until the scope ends, this thread's calls take all their scratch from `allocate`. It gives device memory that is
/// aligned to 32 bytes, and is the caller's again once the stream has passed the call's work.
class ScratchScope {
 public:
  explicit ScratchScope(std::function<void*(std::size_t bytes)> allocate)
      : own_{std::move(allocate)}, outer_(std::exchange(ordito_scopes_of_thread()->allocator, &own_)) {}
  ~ScratchScope() { ordito_scopes_of_thread()->allocator = outer_; }
  ScratchScope(const ScratchScope&) = delete;
  ScratchScope& operator=(const ScratchScope&) = delete;

 private:
  detail::Allocator own_;
  void* outer_;
};

/// Frees the scratch memory that finished calls keep for the next one. Call it before cudaDeviceReset or cuCtxDestroy.
inline void release_scratch() { detail::Call({}).check(ordito_release_scratch()); }

}  // namespace ordito::cuda
