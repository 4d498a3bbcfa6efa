// Whether two triangle meshes are one oriented surface, however they are cut.
#pragma once

#include "data/model.hpp"

namespace ordito {

struct Figure {
  TriangleMesh mesh;
  bool is_surface = true;       ///< Or else its faces stand for segments and points, of which only the places count.
  bool shares_vertices = true;  ///< Whether two vertices at one position mean a crack.
  std::vector<std::uint32_t> polygons = {};  ///< Of each triangle. May be empty.
};

/// Empty if they have the same parts and holes, face the same way, and lie within `limit` of each other everywhere.
/// Otherwise it says how they differ, with `origin` added to a place.
[[nodiscard]] std::string difference_in_shape(const Figure& a, const Figure& b, double limit,
                                              const std::array<double, 3>& origin);

}  // namespace ordito
