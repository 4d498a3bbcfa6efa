// The flat regions of a surface. What lies over one is near it, however many faces it spans.
#pragma once

#include <optional>

#include "geometry/nearest.hpp"

namespace ordito::nearest {

class Flats {
 public:
  Flats(const TriangleMesh& mesh, double limit);

  /// Whether all of a convex piece is shown to be within the limit of the flat that `face` is in. No corner of the
  /// piece is farther than `radius` from `middle`.
  [[nodiscard]] bool covers(std::span<const Point> piece, const Point& middle, double radius, std::uint32_t face) const;

 private:
  struct Flat {
    Plane plane;
    double thickness;  ///< No corner is farther from the plane. Infinite if the flat is of no use.
  };

  using Neighbours = std::vector<std::array<std::uint32_t, 3>>;
  [[nodiscard]] std::vector<std::uint32_t> grow(std::uint32_t seed, const Neighbours& neighbours);

  const TriangleMesh& mesh_;
  double limit_;
  std::vector<Flat> flats_;
  std::vector<std::uint32_t> flat_of_face_;
  TriangleMesh rims_;  ///< Each face is a side at which a flat ends.
  std::vector<std::uint32_t> flat_of_rim_;
  std::optional<Surface> rim_tree_;
};

}  // namespace ordito::nearest
