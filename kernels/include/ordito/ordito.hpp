// Geometry and sums that give the same bits on every run, thread count and device.
//
// The functions here work on host memory, with all cores. <ordito/cuda.hpp> has the same ones for device memory.
// Every function may be called from several threads at once. Outputs must not overlap inputs.
#pragma once

#include <ordito/detail/calls.hpp>

namespace ordito {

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
using ordito::area, ordito::gradient, ordito::normals, ordito::sample, ordito::vertex_areas, ordito::volume;
}  // namespace f64

}  // namespace ordito
