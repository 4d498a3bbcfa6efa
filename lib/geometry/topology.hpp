#pragma once

#include "data/model.hpp"

namespace ordito {

/// The edges that keep a surface from enclosing a volume. Vertices at the same position count as one, so that the seams
/// of a textured mesh are not holes.
struct EdgeFaults {
  std::uint64_t open = 0;          ///< Edges with an odd number of faces: the rims of holes.
  std::uint64_t inconsistent = 0;  ///< Other edges that more faces run along one way than the other.
};

[[nodiscard]] EdgeFaults find_edge_faults(const TriangleMesh& mesh);

}  // namespace ordito
