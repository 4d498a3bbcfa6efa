// Where a file puts what it holds.
#pragma once

#include <array>
#include <bit>
#include <cmath>

#include "arith/triangle.hpp"

namespace ordito::formats {

using Vector = kernels::Vec3<double>;

/// An affine map, by the images of the axes and of the origin.
struct Transform {
  Vector x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1}, shift{0, 0, 0};

  [[nodiscard]] Vector direction(const Vector& v) const {
    return {dot({x.x, y.x, z.x}, v), dot({x.y, y.y, z.y}, v), dot({x.z, y.z, z.z}, v)};
  }
  [[nodiscard]] Vector point(const Vector& v) const { return direction(v) + shift; }
  /// Normals turn by the inverse transpose, which is the matrix of cofactors up to a factor.
  [[nodiscard]] Vector normal(const Vector& n) const {
    const Vector turned = Transform{cross(y, z), cross(z, x), cross(x, y)}.direction(n);
    const double scale = (mirrors() ? -1 : 1) * length(n) / length(turned);
    return std::isfinite(scale) ? times(turned, scale) : n;
  }
  [[nodiscard]] Transform after(const Transform& inner) const {
    return {direction(inner.x), direction(inner.y), direction(inner.z), point(inner.shift)};
  }
  [[nodiscard]] bool mirrors() const { return dot(x, cross(y, z)) < 0; }
  [[nodiscard]] bool is_identity() const {
    using Numbers = std::array<double, 12>;
    return std::bit_cast<Numbers>(*this) == std::bit_cast<Numbers>(Transform{});
  }
};

}  // namespace ordito::formats
