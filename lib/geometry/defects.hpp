// The places of a mesh where decimators, booleans and slicers depend on order. Vertices at one position count as one,
// so that the seams of a textured mesh are not holes.
#pragma once

#include <optional>

#include "geometry/triangulate.hpp"

namespace ordito {

/// The defects that edges alone do not show.
struct ShapeDefects {
  std::uint64_t intersecting_faces = 0;
  std::uint64_t pinched_vertices = 0;
  std::uint64_t inward_parts = 0;
  std::uint64_t nested_parts = 0;
  std::uint64_t seam_edges = 0;
  std::uint64_t sliver_faces = 0;
  std::vector<std::uint64_t> first_slivers;  ///< Their numbers among the file's faces, from 0.
};

struct Defects {
  std::uint64_t boundary_edges = 0;
  std::uint64_t non_manifold_edges = 0;
  std::uint64_t flipped_edges = 0;
  std::uint64_t degenerate_faces = 0;
  std::uint64_t duplicate_faces = 0;
  std::uint64_t unused_vertices = 0;
  std::uint64_t parts = 0;
  bool inside_out = false;
  std::optional<ShapeDefects> shape;  ///< A stored report may lack them.
};

/// The edges that keep a surface from enclosing a volume.
struct EdgeFaults {
  std::uint64_t open = 0;          ///< Edges with an odd number of faces.
  std::uint64_t inconsistent = 0;  ///< Other edges that more faces run along one way than the other.
};

/// Lines to draw, as pairs of vertices, under the name of what they show.
class Marks {
 public:
  std::map<std::string, std::vector<std::int32_t>> lines;

  void edge(const char* name, std::int32_t from, std::int32_t to) { lines[name].insert(lines[name].end(), {from, to}); }
  void face(const char* name, const std::int32_t* corners) {
    for (std::size_t k = 0; k < 3; ++k) edge(name, corners[k], corners[(k + 1) % 3]);
  }
};

struct Inspection {
  Defects defects;
  EdgeFaults faults;
};

/// `marks` may be null.
template <class T>
[[nodiscard]] Inspection inspect(std::span<const T> vertices, std::span<const std::int32_t> faces,
                                 const Origins& origins = {}, Marks* marks = nullptr);

}  // namespace ordito
