#include "compare/mesh/match_facets.hpp"

#include <numeric>

#include "compare/match/cells.hpp"

namespace ordito::compare {
namespace {

constexpr std::size_t kCrowd = 8;

Cells cells_of(const MeshFields& m, Side side, std::size_t faces) {
  return {faces, 3, [&](std::size_t face, std::size_t axis) {
            const double* corners = &(m.vertex[axis].*side)[3 * face];
            return m.vertex[axis].rule.key((corners[0] + corners[1] + corners[2]) / 3);
          }};
}

bool lie_together(const MeshFields& m, std::size_t a, std::size_t b, std::size_t turn) {
  for (const Field& axis : std::span(m.vertex).first(3)) {
    for (std::size_t k = 0; k < 3; ++k) {
      if (axis.rule.excess(axis.a[3 * a + k], axis.b[3 * b + (k + turn) % 3]) > 1) return false;
    }
  }
  return true;
}

/// Proposes partners for the facets of a cell that have just one way to pair. Rivals are told apart later, by all their
/// values.
void pair_in_cell(const MeshFields& m, Cells::Rows ours, Cells::Rows theirs, MeshPairing& result) {
  if (std::max(ours.size(), theirs.size()) > kCrowd) return;
  if (ours.size() + theirs.size() == 2) {
    result.faces.in_b[ours[0].row] = theirs[0].row;
    return;
  }
  std::array<std::array<int, kCrowd>, 2> ways{};
  std::array<std::size_t, kCrowd> partners{};
  for (std::size_t i = 0; i < ours.size(); ++i) {
    for (std::size_t j = 0; j < theirs.size(); ++j) {
      for (Row turn = 0; turn < 3; ++turn) {
        if (!lie_together(m, ours[i].row, theirs[j].row, turn)) continue;
        ++ways[0][i];
        ++ways[1][j];
        partners[i] = j;
      }
    }
  }
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ways[0][i] == 1 && ways[1][partners[i]] == 1) result.faces.in_b[ours[i].row] = theirs[partners[i]].row;
  }
}

/// Goes in the order of the first mesh, which spares half the waiting for memory.
void confirm_pairs(const MeshFields& m, MeshPairing& result) {
  std::vector<Row>& in_b = result.faces.in_b;
  for (Row a = 0; a < in_b.size(); ++a) {
    prefetch_partner(m.vertex, in_b, a, 3);
    if (in_b[a] == kNoRow) continue;
    int ways = 0;
    for (Row turn = 0; turn < 3; ++turn) {
      if (!lie_together(m, a, in_b[a], turn)) continue;
      ++ways;
      result.turns[a] = turn;
    }
    if (ways != 1) in_b[a] = kNoRow;
  }
  for (Row a = 0; a < in_b.size(); ++a) {
    if (in_b[a] != kNoRow) result.faces.in_a[in_b[a]] = a;
  }
}

/// Copies of some facets of one mesh.
struct Remainder {
  std::vector<Row> rows;
  Polygons faces = {};
  Copies copies = {};

  /// Points one side of `fields` at the copies.
  void gather(Side side, MeshFields& fields) {
    std::vector<Row> corners(3 * rows.size());
    std::iota(corners.begin(), corners.end(), 0);
    faces.set_triangles({corners.begin(), corners.end()});
    for (Row& corner : corners) corner = 3 * rows[corner / 3] + corner % 3;
    copies.gather(fields.vertex, side, corners);
    copies.gather(fields.corner, side, corners);
    copies.gather(fields.face, side, rows);
  }
};

void pair_the_rest(const MeshFields& m, Remainder a, Remainder b, MeshPairing& result) {
  MeshFields rest{a.faces,  b.faces, 3 * a.rows.size(), 3 * b.rows.size(),
                  m.vertex, m.face,  m.corner,          m.may_exceed_tolerance};
  a.gather(&Field::a, rest);
  b.gather(&Field::b, rest);
  const MeshPairing found = match_faces(rest);
  for (std::size_t i = 0; i < a.rows.size(); ++i) {
    if (found.faces.in_b[i] == kNoRow) continue;
    result.faces.pair(a.rows[i], b.rows[found.faces.in_b[i]]);
    result.turns[a.rows[i]] = found.turns[i];
  }
}

}  // namespace

MeshPairing match_facets(const MeshFields& fields) {
  const std::size_t faces = fields.faces_a.size();
  MeshPairing result{{0, 0}, {faces, fields.faces_b.size()}, std::vector<Row>(faces)};
  cells_of(fields, &Field::a, faces)
      .for_each_shared(cells_of(fields, &Field::b, fields.faces_b.size()),
                       [&](Cells::Rows ours, Cells::Rows theirs) { pair_in_cell(fields, ours, theirs, result); });
  confirm_pairs(fields, result);
  std::vector<Row> left = unpaired(result.faces.in_b);
  if (left.size() > faces / 2) return match_faces(fields);
  pair_the_rest(fields, {std::move(left)}, {unpaired(result.faces.in_a)}, result);

  result.vertices = {fields.vertices_a, fields.vertices_b};
  for (Row a = 0; a < faces; ++a) {
    for (Row k = 0; k < 3 && result.faces.in_b[a] != kNoRow; ++k)
      result.vertices.pair(3 * a + k, 3 * result.faces.in_b[a] + (k + result.turns[a]) % 3);
  }
  return result;
}

}  // namespace ordito::compare
