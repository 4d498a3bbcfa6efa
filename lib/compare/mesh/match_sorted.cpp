#include "compare/mesh/match_sorted.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>

#include "compare/match/keyed.hpp"

namespace ordito::compare {
namespace {

/// Puts two zero bits after each of ten.
std::uint32_t spaced_bits(std::uint32_t x) {
  x = (x | x << 16) & 0x030000ff;
  x = (x | x << 8) & 0x0300f00f;
  x = (x | x << 4) & 0x030c30c3;
  return (x | x << 2) & 0x09249249;
}

/// The rows in the order of their keys. Those with equal keys keep their order.
std::vector<Row> rows_by_key(std::vector<std::uint32_t> keys) {
  std::vector<Keyed> both(keys.size());
  for (Row row = 0; row < keys.size(); ++row) both[row] = {keys[row], row};
  sort_by_key(both);
  std::ranges::transform(both, keys.begin(), &Keyed::row);
  return keys;
}

/// The vertices along a Z-order curve through their bounding box.
std::vector<Row> vertex_order(const Fields& vertex, Side side, std::size_t count) {
  constexpr double kLastCell = 1023;
  std::vector<std::uint32_t> keys(count);
  for (std::size_t axis = 0; axis < std::min<std::size_t>(3, vertex.size()); ++axis) {
    const std::span<const double> values = vertex[axis].*side;
    Extent extent;
    extent.add(values);
    if (extent.width() == 0) continue;
    for (Row row = 0; row < count; ++row) {
      const double cell = (values[row] - extent.low) / extent.width() * kLastCell;
      keys[row] |= spaced_bits(static_cast<std::uint32_t>(cell > 0 ? std::min(cell, kLastCell) : 0)) << axis;
    }
  }
  return rows_by_key(std::move(keys));
}

/// One of the two meshes, sorted. It owns the columns that it gives to the sorted fields.
struct SortedMesh {
  std::vector<Row> old_vertices;
  std::vector<Row> old_faces;
  Polygons faces;
  Copies copies;

  /// Points one side of `fields` at sorted copies of what it holds.
  void sort(const Polygons& unsorted, std::size_t vertices, Side side, MeshFields& fields) {
    old_vertices = vertex_order(fields.vertex, side, vertices);
    std::vector<Row> new_vertices(vertices);
    for (Row row = 0; row < vertices; ++row) new_vertices[old_vertices[row]] = row;

    std::vector<std::uint32_t> keys(unsorted.size());
    for (Row face = 0; face < keys.size(); ++face) keys[face] = new_vertices[unsorted[face][0]];
    old_faces = rows_by_key(std::move(keys));

    std::vector<Row> old_corners;
    old_corners.reserve(unsorted.corners.size());
    faces.corners.reserve(unsorted.corners.size());
    for (const Row face : old_faces) {
      for (auto corner = static_cast<Row>(unsorted.start(face)); corner < unsorted.start(face + 1); ++corner) {
        old_corners.push_back(corner);
      }
      faces.corners.resize(old_corners.size());
      faces.end_face();
    }
    // Loops this short let the processor wait for many of their loads at once.
    for (std::size_t i = 0; i < old_corners.size(); ++i) faces.corners[i] = unsorted.corners[old_corners[i]];
    for (std::int32_t& vertex : faces.corners) vertex = static_cast<std::int32_t>(new_vertices[vertex]);

    copies.gather(fields.vertex, side, old_vertices);
    copies.gather(fields.face, side, old_faces);
    copies.gather(fields.corner, side, old_corners);
  }
};

}  // namespace

MeshPairing match_faces_sorted(const MeshFields& fields) {
  SortedMesh a;
  SortedMesh b;
  MeshFields sorted{a.faces,       b.faces,     fields.vertices_a, fields.vertices_b,
                    fields.vertex, fields.face, fields.corner,     fields.may_exceed_tolerance};
  tbb::parallel_invoke([&] { a.sort(fields.faces_a, fields.vertices_a, &Field::a, sorted); },
                       [&] { b.sort(fields.faces_b, fields.vertices_b, &Field::b, sorted); });
  const MeshPairing found = match_faces(sorted);
  MeshPairing result{
      {fields.vertices_a, fields.vertices_b}, {a.faces.size(), b.faces.size()}, std::vector<Row>(a.faces.size())};
  result.vertices.pair_as(found.vertices, a.old_vertices, b.old_vertices);
  result.faces.pair_as(found.faces, a.old_faces, b.old_faces);
  for (Row face = 0; face < a.faces.size(); ++face) result.turns[a.old_faces[face]] = found.turns[face];
  return result;
}

}  // namespace ordito::compare
