#pragma once

#include "data/model.hpp"

namespace ordito {

/// Splits each face of n corners into n - 2 triangles of the same winding: a fan from its first corner where that is
/// valid, and otherwise by ear clipping. Gives three places in `faces.corners` for each triangle.
[[nodiscard]] std::vector<std::int32_t> triangle_corners(const Polygons& faces, std::span<const float> positions);

/// The same triangles, as vertex numbers.
[[nodiscard]] std::vector<std::int32_t> triangulate(Polygons faces, std::span<const float> positions);

/// The face of each of those triangles. Empty if all faces are triangles.
[[nodiscard]] std::vector<std::uint32_t> polygons_of_triangles(const Polygons& faces);

/// What a file's triangles were made from. Either may be empty.
struct Origins {
  std::vector<std::uint32_t> polygons;
  std::vector<std::int32_t> cell_corners;
};

}  // namespace ordito
