#include "geometry/distance.hpp"

#include <doctest/doctest.h>

namespace ordito {
namespace {

/// A unit square of 12 x 12 cells, without one of them.
TriangleMesh square_without(int missing) {
  TriangleMesh mesh;
  for (int i = 0; i < 13 * 13; ++i) {
    const int row = i / 13;
    mesh.vertices.insert(mesh.vertices.end(), {static_cast<float>(i % 13) / 12, static_cast<float>(row) / 12, 0});
    if (i % 13 < 12 && row < 12 && row * 12 + i % 13 != missing)
      mesh.faces.insert(mesh.faces.end(), {i, i + 1, i + 14, i, i + 14, i + 13});
  }
  return mesh;
}

TEST_CASE("a flat covers what lies over it, but not over a hole in it") {
  const TriangleMesh halves{{0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0}, {0, 1, 3, 3, 2, 1}};
  CHECK(!bound_distance(halves, square_without(-1), 1e-4).beyond);
  for (int missing = 0; missing < 144; ++missing) {
    CHECK(bound_distance(halves, square_without(missing), 0.04).beyond);  // Its middle is 1/24 from its sides.
    CHECK(!bound_distance(halves, square_without(missing), 0.09).beyond);
  }
}

}  // namespace
}  // namespace ordito
