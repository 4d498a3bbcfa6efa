// A tree over a mesh's faces, which finds those that cross, and what encloses a point.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "geometry/predicates.hpp"

namespace ordito::crossings {

struct Faces {
  std::span<const Point> points;
  std::span<const std::int32_t> corners;    ///< Of the vertices at one position, only one may be used.
  std::span<const std::uint32_t> polygons;  ///< Of each triangle, or empty.

  [[nodiscard]] Triangle operator[](std::size_t face) const {
    return {points[corners[3 * face]], points[corners[3 * face + 1]], points[corners[3 * face + 2]]};
  }
};

struct Item;
struct Node;

class Tree {
 public:
  /// It holds the faces that `is_flat` does not mark, and those must have area.
  Tree(const Faces& faces, const std::vector<std::uint8_t>& is_flat);
  ~Tree();
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  /// For each face, whether it meets one of another polygon anywhere but in their shared corners and edges.
  [[nodiscard]] std::vector<std::uint8_t> find_crossing();
  /// How often the faces wind round a point, of those whose label is not `left_out`. It is 1 within a solid.
  [[nodiscard]] int winding(const Point& point, std::span<const std::uint32_t> labels, std::uint32_t left_out) const;

 private:
  Faces faces_;
  Point origin_{};
  std::vector<Item> items_;
  std::unique_ptr<Node> root_;
};

}  // namespace ordito::crossings
