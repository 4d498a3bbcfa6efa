// Where points and triangles lie to each other, decided exactly for any finite doubles.
#pragma once

#include "geometry/points.hpp"

namespace ordito::exact {

[[nodiscard]] inline double along(const Point& p, int axis) { return axis == 0 ? p.x : axis == 1 ? p.y : p.z; }

/// The sign of that coordinate of the normal of a, b and c: how they turn in their shadow along the axis.
[[nodiscard]] int turn(const Point& a, const Point& b, const Point& c, int axis);
/// 1 if `p` lies where the normal of a, b and c points, and 0 if it lies in their plane.
[[nodiscard]] int side(const Point& a, const Point& b, const Point& c, const Point& p);

/// An axis along which a triangle casts a shadow, and how that turns. The turn is 0 if it has no area.
struct Shadow {
  int axis = 0;
  int turn = 0;
};
[[nodiscard]] Shadow shadow_of(const Triangle& corners);

/// Whether two triangles have a point in common besides their first `shared` corners and what lies between those. Both
/// must have area.
[[nodiscard]] bool meet(const Triangle& a, const Triangle& b, int shared);

}  // namespace ordito::exact
