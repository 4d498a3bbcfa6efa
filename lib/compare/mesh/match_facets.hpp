// Triangles that share no vertices, as in STL, have no connections to follow. Each is looked up by where it lies.
#pragma once

#include "compare/mesh/match_faces.hpp"

namespace ordito::compare {

/// As match_faces, for meshes whose face i has the vertices 3i, 3i + 1 and 3i + 2.
[[nodiscard]] MeshPairing match_facets(const MeshFields& fields);

}  // namespace ordito::compare
