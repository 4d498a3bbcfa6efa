#pragma once

#include "data/model.hpp"

namespace ordito {

/// The faces that only one solid cell has, turned outwards, and the flat cells that lie on no solid. Cells of higher
/// order count by their corners. Points, lines and polyhedra are left out.
[[nodiscard]] Polygons surface_of(const Model& model, std::span<const float> positions);
/// The same in triangles.
[[nodiscard]] TriangleMesh surface_mesh(const Model& model, std::vector<float> positions);

/// Whether some solid cells are turned inside out, or all hold more volume than their boundary encloses, as when some
/// are tangled or doubled.
[[nodiscard]] bool solids_overlap(const Model& model, std::span<const float> positions);

}  // namespace ordito
