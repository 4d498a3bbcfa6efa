#include "geometry/defects.hpp"

#include <doctest/doctest.h>

#include <numeric>

namespace {

using Counts = std::pair<std::uint64_t, std::uint64_t>;

Counts faults_of(const ordito::TriangleMesh& mesh) {
  const ordito::EdgeFaults faults = ordito::inspect<float>(mesh.vertices, mesh.faces).faults;
  return {faults.open, faults.inconsistent};
}

}  // namespace

TEST_CASE("holes and flipped faces are counted by their edges, and seams are not holes") {
  const std::vector<float> corners{0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1};
  const std::vector faces{0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3};
  CHECK(faults_of({corners, faces}) == Counts{0, 0});
  CHECK(faults_of({corners, {0, 2, 1, 0, 1, 3, 0, 3, 2}}) == Counts{3, 0});
  CHECK(faults_of({corners, {0, 2, 1, 0, 1, 3}}) == Counts{4, 0});
  CHECK(faults_of({corners, {0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 3, 2}}) == Counts{0, 3});

  ordito::TriangleMesh apart{{}, std::vector<std::int32_t>(faces.size())};
  std::iota(apart.faces.begin(), apart.faces.end(), 0);
  for (const std::size_t vertex : faces)
    apart.vertices.insert(apart.vertices.end(), &corners[3 * vertex], &corners[3 * vertex] + 3);
  CHECK(faults_of(apart) == Counts{0, 0});
}
