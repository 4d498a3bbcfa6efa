// The definitions of docs/numerics.md, written the slow and plain way on MPFR. They share no arithmetic with the
// kernels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace reference {

template <class T>
struct MeshOf {
  std::vector<T> vertices;
  std::vector<std::int32_t> faces;
};

using Mesh = MeshOf<float>;

template <class T>
using Values = std::span<const std::type_identity_t<T>>;

// T is float or double.
template <class T = float>
[[nodiscard]] T sum(Values<T> values);
template <class T = float>
[[nodiscard]] std::vector<T> scatter(Values<T> values, std::span<const std::int32_t> index, std::size_t groups);
template <class T = float>
[[nodiscard]] T volume(const MeshOf<T>& mesh);
template <class T = float>
[[nodiscard]] T area(const MeshOf<T>& mesh);
template <class T = float>
[[nodiscard]] std::vector<T> vertex_areas(const MeshOf<T>& mesh);
template <class T = float>
[[nodiscard]] std::vector<T> normals(const MeshOf<T>& mesh);
template <class T = float>
[[nodiscard]] std::vector<T> sample(const MeshOf<T>& mesh, std::size_t count, std::uint64_t seed);
template <class T = float>
[[nodiscard]] std::vector<std::int32_t> sample_faces(const MeshOf<T>& mesh, std::size_t count, std::uint64_t seed);
template <class T = float>
[[nodiscard]] std::vector<T> gradient(const MeshOf<T>& mesh, Values<T> upstream, std::uint64_t seed);

}  // namespace reference
