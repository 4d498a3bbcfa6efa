// Geometry and sums that give the same bits on every run, thread count and device.
//
// The functions here work on host memory, with all cores. <ordito/cuda.hpp> has the same ones for device memory.
// Every function may be called from several threads at once. Outputs must not overlap inputs.
#pragma once

#include <memory>
#include <ordito/detail/calls.hpp>
#include <vector>

namespace ordito {

/// Faces that stay while the vertices move. They are checked once, and with them the sums onto vertices are faster.
class Topology {
 public:
  /// The faces are a vector, an array or a span of 32- or 64-bit integers, and are copied.
  template <class Faces = std::span<const std::int32_t>>
  Topology(const Faces& faces, std::size_t vertex_count)
      : words_(std::make_shared<std::vector<std::int32_t>>(words_for(std::size(faces) / 3, vertex_count))),
        plain_(detail::Call({}).make_topology(faces, vertex_count, *words_)) {}

  /// For one whose memory is the caller's, as from cuda::topology.
  explicit Topology(const ordito_topology& plain) : plain_(plain) {}

  static constexpr std::size_t words_for(std::size_t face_count, std::size_t vertex_count) {
    return 6 * face_count + vertex_count;
  }

  /// It points to this Topology and to the vertices.
  template <class Vertices>
  [[nodiscard]] BasicMesh<Element<Vertices>> mesh(const Vertices& vertices) const& {
    return {vertices, {plain_.words, 3 * static_cast<std::size_t>(plain_.face_count)}, &plain_};
  }
  template <class Vertices>
  void mesh(const Vertices& vertices) const&& = delete;

 private:
  std::shared_ptr<std::vector<std::int32_t>> words_;
  ordito_topology plain_;
};

/// The signed volume, exact and rounded once, however far the mesh is from the origin.
template <class T = float, class Index = std::int32_t>
[[nodiscard]] T volume(const BasicMesh<T, Index>& mesh, const Options& options = {}) {
  T result = 0;
  detail::Call(options).measure<T>(ordito_volume, "volume", mesh, {&result, 1}, 1);
  return result;
}

/// The exact sum of the faces' areas, each a T, rounded once.
template <class T = float, class Index = std::int32_t>
[[nodiscard]] T area(const BasicMesh<T, Index>& mesh, const Options& options = {}) {
  T result = 0;
  detail::Call(options).measure<T>(ordito_area, "area", mesh, {&result, 1}, 1);
  return result;
}

/// Writes a third of the area of the faces around each vertex: one value a vertex.
template <class T = float, class Index = std::int32_t>
void vertex_areas(const BasicMesh<T, Index>& mesh, SpanOf<T> areas, const Options& options = {}) {
  detail::Call(options).measure(ordito_vertex_areas, "vertex_areas", mesh, areas, mesh.vertices.size() / 3);
}

/// Writes area-weighted unit normals: three values a vertex, zeros where the faces cancel.
template <class T = float, class Index = std::int32_t>
void normals(const BasicMesh<T, Index>& mesh, SpanOf<T> normals, const Options& options = {}) {
  detail::Call(options).measure(ordito_normals, "normals", mesh, normals, mesh.vertices.size());
}

/// Fills `points`, three values a sample, with area-weighted surface points. `faces` is empty or gets each sample's
/// face. A shorter call gives the first samples of a longer one. A mesh without area is refused.
template <class T = float, class Index = std::int32_t>
void sample(const BasicMesh<T, Index>& mesh, std::uint64_t seed, SpanOf<T> points, std::span<std::int32_t> faces = {},
            const Options& options = {}) {
  detail::Call(options).sample(mesh, seed, points, faces);
}

/// The backward pass of `sample` with the same seed: `upstream` has three values a sample, `gradient` three a vertex.
template <class T = float, class Index = std::int32_t>
void gradient(const BasicMesh<T, Index>& mesh, std::uint64_t seed, SpanOf<const T> upstream, SpanOf<T> gradient,
              const Options& options = {}) {
  detail::Call(options).gradient(mesh, seed, upstream, gradient);
}

/// The backward passes: `upstream` has the shape of the result, and `gradient` three values a vertex.
template <class T = float, class Index = std::int32_t>
void volume_backward(const BasicMesh<T, Index>& mesh, std::type_identity_t<T> upstream, SpanOf<T> gradient,
                     const Options& options = {}) {
  detail::Call(options).backward<T>(ordito_volume_backward, "volume_backward", mesh, {&upstream, 1}, 1, gradient);
}

template <class T = float, class Index = std::int32_t>
void area_backward(const BasicMesh<T, Index>& mesh, std::type_identity_t<T> upstream, SpanOf<T> gradient,
                   const Options& options = {}) {
  detail::Call(options).backward<T>(ordito_area_backward, "area_backward", mesh, {&upstream, 1}, 1, gradient);
}

template <class T = float, class Index = std::int32_t>
void vertex_areas_backward(const BasicMesh<T, Index>& mesh, SpanOf<const T> upstream, SpanOf<T> gradient,
                           const Options& options = {}) {
  detail::Call(options).backward<T>(ordito_vertex_areas_backward, "vertex_areas_backward", mesh, upstream,
                                    mesh.vertices.size() / 3, gradient);
}

template <class T = float, class Index = std::int32_t>
void normals_backward(const BasicMesh<T, Index>& mesh, SpanOf<const T> upstream, SpanOf<T> gradient,
                      const Options& options = {}) {
  detail::Call(options).backward<T>(ordito_normals_backward, "normals_backward", mesh, upstream, mesh.vertices.size(),
                                    gradient);
}

/// Adds `values` without intermediate rounding, then rounds once to nearest even. An empty range gives +0. NaN and
/// infinities propagate as in IEEE addition. It is a vector, an array or a span, of any type that kTypeOf knows.
template <class Values = std::span<const float>>
[[nodiscard]] Element<Values> sum(const Values& values, const Options& options = {}) {
  Element<Values> result{};
  detail::Call(options).sum(values, &result);
  return result;
}

/// The old value counts as one more term.
template <class Values = std::span<const float>>
void sum_into(const Values& values, Element<Values>& sum, const Options& options = {}) {
  detail::Call(options, ORDITO_ACCUMULATE).sum(values, &sum);
}

/// Element i of `sums` gets the `sum` of the values up to and including i.
template <class Values = std::span<const float>, class Sums = std::span<Element<Values>>>
void cumsum(const Values& values, Sums&& sums, const Options& options = {}) {
  detail::Call(options).cumsum(values, sums);
}

/// Overwrites row g of `sums` with the `sum` of the rows of `values` whose `index` is g.
/// Rows have `values.size() / index.size()` columns.
template <class Values = std::span<const float>, class Index = std::span<const std::int32_t>,
          class Sums = std::span<Element<Values>>>
void scatter(const Values& values, const Index& index, Sums&& sums, const Options& options = {}) {
  detail::Call(options).scatter(values, index, sums);
}

/// The old values count as one more term each. After a bad index they are as they were.
template <class Values = std::span<const float>, class Index = std::span<const std::int32_t>,
          class Sums = std::span<Element<Values>>>
void scatter_into(const Values& values, const Index& index, Sums&& sums, const Options& options = {}) {
  detail::Call(options, ORDITO_ACCUMULATE).scatter(values, index, sums);
}

namespace f64 {
using Mesh = BasicMesh<double>;
}  // namespace f64

}  // namespace ordito
