// Points and triangles in float64.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "arith/triangle.hpp"

namespace ordito {

using Point = kernels::Vec3<double>;
using Triangle = std::array<Point, 3>;

inline Point point_at(std::span<const float> positions, std::size_t vertex) {
  return kernels::convert<double>(kernels::load_row(positions.data(), vertex));
}

inline Triangle triangle_at(std::span<const float> positions, const std::int32_t* corners) {
  return {point_at(positions, corners[0]), point_at(positions, corners[1]), point_at(positions, corners[2])};
}

inline Point normalised(const Point& p) { return times(p, 1 / length(p)); }

/// Its length is twice the area.
inline Point normal_of(const Triangle& c) { return cross(c[1] - c[0], c[2] - c[0]); }

inline Point longest_side(const Triangle& c) {
  return std::ranges::max({c[1] - c[0], c[2] - c[1], c[0] - c[2]}, {}, [](const Point& p) { return dot(p, p); });
}

}  // namespace ordito
