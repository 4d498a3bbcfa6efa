// Whether two meshes are one oriented surface, cut into other triangles.
#pragma once

#include "compare/mesh/match_faces.hpp"

namespace ordito::compare {

/// The triangles that have no twin fall into patches. Each must be flat within the tolerance, have one outline in both
/// meshes, and one set of attributes. Gives the number of the first mesh's triangles that were cut anew, or none.
[[nodiscard]] std::optional<std::size_t> recut_triangles(const MeshFields& fields, const Model& a, const Model& b);

}  // namespace ordito::compare
