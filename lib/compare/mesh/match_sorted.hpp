// Face matching walks from neighbour to neighbour, and in a shuffled mesh every such step waits for memory.
// Sorting copies of both meshes by position first costs less than that waiting.
#pragma once

#include "compare/mesh/match_faces.hpp"

namespace ordito::compare {

/// As match_faces, and in the meshes' own numbering.
[[nodiscard]] MeshPairing match_faces_sorted(const MeshFields& fields);

}  // namespace ordito::compare
