// The edges of a triangle mesh, each with the faces that lie on it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ordito {

/// For each vertex, the first at its position.
template <class T>
[[nodiscard]] std::vector<std::int32_t> firsts_at_positions(std::span<const T> vertices);

[[nodiscard]] std::vector<std::int32_t> renumbered(std::span<const std::int32_t> corners,
                                                   std::span<const std::int32_t> numbers);

/// The faces, with each corner replaced by the first vertex at its position.
template <class T>
[[nodiscard]] std::vector<std::int32_t> welded(std::span<const T> vertices, std::span<const std::int32_t> faces) {
  return renumbered(faces, firsts_at_positions(vertices));
}

[[nodiscard]] inline bool repeats_a_corner(const std::int32_t* face) {
  return face[0] == face[1] || face[1] == face[2] || face[2] == face[0];
}

/// A face that repeats a corner has none.
class Edges {
 public:
  struct Use {
    std::uint64_t bits;  ///< The edge's higher vertex, the face, and whether it runs from there.

    [[nodiscard]] std::int32_t high() const { return static_cast<std::int32_t>(bits >> 32); }
    [[nodiscard]] std::uint32_t face() const { return static_cast<std::uint32_t>(bits) >> 1; }
    [[nodiscard]] bool is_backwards() const { return (bits & 1) != 0; }
  };
  using Uses = std::span<const Use>;

  Edges(std::span<const std::int32_t> faces, std::size_t vertex_count);

  /// Calls `visit(low, high, uses)`, with the uses in the order of their faces.
  template <class Visit>
  void for_each(const Visit& visit) const {
    std::size_t first = 0;
    for (std::size_t low = 0; low < ends_.size(); ++low) {
      for (std::size_t end = first; first < ends_[low]; first = end) {
        while (end < ends_[low] && uses_[end].high() == uses_[first].high()) ++end;
        visit(static_cast<std::int32_t>(low), uses_[first].high(), Uses(&uses_[first], end - first));
      }
    }
  }

 private:
  std::vector<std::size_t> ends_;  ///< Of each lower vertex's uses.
  std::vector<Use> uses_;
};

/// Whether two uses of an edge are the sides of a cut through one polygon. `polygons` has each face's, or is empty.
[[nodiscard]] inline bool is_diagonal(Edges::Use a, Edges::Use b, std::span<const std::uint32_t> polygons) {
  return !polygons.empty() && polygons[a.face()] == polygons[b.face()] && a.is_backwards() != b.is_backwards();
}

}  // namespace ordito
