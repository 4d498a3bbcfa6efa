// How far apart two surfaces lie, however they are cut into triangles.
#pragma once

#include "data/model.hpp"

namespace ordito {

struct SurfaceDistance {
  double largest = 0;  ///< From any corner of either, or any of the samples, to the other surface.
  double rms = 0;      ///< Over 10,000 points of each, spread evenly by area.
};

/// Both must have faces.
[[nodiscard]] SurfaceDistance surface_distance(const TriangleMesh& a, const TriangleMesh& b);

}  // namespace ordito
