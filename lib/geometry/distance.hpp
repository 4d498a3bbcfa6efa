// How far apart two surfaces lie, however they are cut into triangles.
#pragma once

#include <optional>

#include "data/model.hpp"

namespace ordito {

/// Each may be too large by 1 part in 2,000.
struct SurfaceDistance {
  double largest = 0;  ///< From any corner of either, or any of the samples, to the other surface.
  double rms = 0;      ///< Over 10,000 points of each, spread evenly by area.
};

/// Both must have faces.
[[nodiscard]] SurfaceDistance surface_distance(const TriangleMesh& a, const TriangleMesh& b);

struct Nearness {
  /// A point of the first mesh that is not within the limit of the second, or too near the limit to tell.
  std::optional<std::array<double, 3>> beyond;
  std::vector<float> facing;  ///< For each face, its area times the cosine to the second's face that is nearest.
};

/// Every point of every face of `from` is shown to be within `limit` of `to`, which must have faces. A face may be a
/// segment or a point.
[[nodiscard]] Nearness bound_distance(const TriangleMesh& from, const TriangleMesh& to, double limit);

}  // namespace ordito
