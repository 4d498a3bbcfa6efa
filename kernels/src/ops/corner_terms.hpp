#pragma once

#include "arith/group_sums.hpp"
#include "arith/triangle.hpp"

namespace ordito::kernels {

/// The terms that add one vector to each corner of a face, in an output of three columns.
ORDITO_HD Terms<9> corner_terms(const Triangle& t, const Vec3<float>& a, const Vec3<float>& b, const Vec3<float>& c) {
  const u32 i = 3 * t.corner[0];
  const u32 j = 3 * t.corner[1];
  const u32 k = 3 * t.corner[2];
  return {{i, i + 1, i + 2, j, j + 1, j + 2, k, k + 1, k + 2}, {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}};
}

}  // namespace ordito::kernels
