// Pairs the faces and vertices of two meshes, whatever their order.
//
// One face is found by distance, and the pairing spreads from it along shared vertices. So vertices that coincide, or
// lie closer together than the noise, are told apart by what they are connected to.
#pragma once

#include "compare/match/match_rows.hpp"

namespace ordito::compare {

struct MeshFields {
  const Polygons& faces_a;
  const Polygons& faces_b;
  std::size_t vertices_a;
  std::size_t vertices_b;
  Fields vertex;  ///< x, y and z come first.
  Fields face;
  Fields corner;
  bool may_exceed_tolerance = true;
};

struct MeshPairing {
  Pairing vertices;
  Pairing faces;
  std::vector<Row> turns;  ///< For each face of A, the corner of its partner that its first corner is paired with.
};

/// Paired faces have paired vertices, in the same cyclic order. They are within the tolerance, unless going beyond it
/// pairs a whole connected part. Vertices that no paired face uses are left unpaired.
[[nodiscard]] MeshPairing match_faces(const MeshFields& fields);

}  // namespace ordito::compare
