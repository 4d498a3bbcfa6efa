// The definitions of docs/numerics.md, written the slow and plain way on MPFR. They share no arithmetic with the
// kernels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace reference {

struct Mesh {
  std::vector<float> vertices;
  std::vector<std::int32_t> faces;
};

[[nodiscard]] float sum(std::span<const float> values);
[[nodiscard]] std::vector<float> scatter(std::span<const float> values, std::span<const std::int32_t> index,
                                         std::size_t groups);
[[nodiscard]] float volume(const Mesh& mesh);
[[nodiscard]] float area(const Mesh& mesh);
[[nodiscard]] std::vector<float> vertex_areas(const Mesh& mesh);
[[nodiscard]] std::vector<float> normals(const Mesh& mesh);
[[nodiscard]] std::vector<float> sample(const Mesh& mesh, std::size_t count, std::uint64_t seed);
[[nodiscard]] std::vector<std::int32_t> sample_faces(const Mesh& mesh, std::size_t count, std::uint64_t seed);
[[nodiscard]] std::vector<float> gradient(const Mesh& mesh, std::span<const float> upstream, std::uint64_t seed);

}  // namespace reference
