// The face of a mesh that is nearest to a point.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "data/model.hpp"
#include "geometry/points.hpp"

namespace ordito::nearest {

inline Point moved(const Point& p, double share, const Point& step) { return p + times(step, share); }

inline Triangle corners_in(const TriangleMesh& mesh, std::size_t face) {
  return triangle_at(mesh.vertices, &mesh.faces[3 * face]);
}

/// All distances are squared until the end.
inline double to_segment(const Point& p, const Point& from, const Point& to) {
  const Point along = to - from;
  const double share = dot(along, along) > 0 ? std::clamp(dot(p - from, along) / dot(along, along), 0.0, 1.0) : 0;
  const Point gap = p - moved(from, share, along);
  return dot(gap, gap);
}

inline double to_triangle(const Point& p, const Triangle& corners) {
  const auto& [a, b, c] = corners;
  const Point normal = normal_of(corners);
  const auto is_inside = [&](const Point& from, const Point& to) {
    return dot(cross(to - from, p - from), normal) > 0;
  };
  if (is_inside(a, b) && is_inside(b, c) && is_inside(c, a))
    return std::pow(dot(p - a, normal), 2) / dot(normal, normal);
  return std::min({to_segment(p, a, b), to_segment(p, b, c), to_segment(p, c, a)});
}

struct Plane {
  Point origin;
  Point normal;

  [[nodiscard]] double height(const Point& p) const { return dot(p - origin, normal); }
};

struct Box {
  std::array<float, 3> low{HUGE_VALF, HUGE_VALF, HUGE_VALF};
  std::array<float, 3> high{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF};
  /// The boxes of long thin faces overlap, as in a fan. So those also lie between two heights across their length.
  Point across{};
  double least = 0;
  double most = 0;

  void add(const float* point) {
    for (std::size_t k = 0; k < 3; ++k) {
      low[k] = std::min(low[k], point[k]);
      high[k] = std::max(high[k], point[k]);
    }
  }

  [[nodiscard]] double distance(const Point& p) const {
    const auto outside = [&](std::size_t k, double x) { return std::max({low[k] - x, x - high[k], 0.0}); };
    const Point gap{outside(0, p.x), outside(1, p.y), outside(2, p.z)};
    const double aside = std::max({least - dot(p, across), dot(p, across) - most, 0.0});
    return std::max(dot(gap, gap), aside * aside);
  }
};

/// A tree of boxes around a mesh's faces. Node i has the children 2i and 2i + 1, which halve its faces.
class Surface {
 public:
  explicit Surface(const TriangleMesh& mesh)
      : mesh_(mesh), faces_(mesh.face_count()), boxes_(2 * std::bit_ceil(faces_.size() / kLeaf + 1)) {
    for (std::uint32_t face = 0; face < faces_.size(); ++face) {
      faces_[face].number = face;
      for (std::size_t k = 0; k < 9; ++k) faces_[face].centre[k % 3] += corner(face, k / 3)[k % 3] / 3;
    }
    build(1, faces_);
  }

  /// Calls `visit` with points that are spread evenly by area, near ones after each other.
  template <class Visit>
  void sample(const Visit& visit) const {
    constexpr int kSamples = 10'000;
    const auto area_of = [](const Triangle& c) { return length(normal_of(c)) + 1e-300; };
    double total = 0;
    for (std::uint32_t face = 0; face < faces_.size(); ++face) total += area_of(corners_of(face));
    double passed = 0;
    for (std::uint32_t taken = 0; const Face& face : faces_) {
      const Triangle c = corners_of(face.number);
      for (passed += area_of(c); taken + 0.5 < passed / total * kSamples; ++taken) {
        // Roberts's R2 sequence, folded into the triangle.
        const auto fraction = [](double x) { return x - std::floor(x); };
        const double u = fraction(0.5 + taken * 0.7548776662466927);
        const double v = fraction(0.5 + taken * 0.5698402909980532);
        visit(u + v < 1 ? moved(moved(c[0], u, c[1] - c[0]), v, c[2] - c[0])
                        : moved(moved(c[0], 1 - u, c[1] - c[0]), 1 - v, c[2] - c[0]));
      }
    }
  }

  /// Calls `visit` with each vertex that a face uses, near ones after each other.
  template <class Visit>
  void visit_corners(const Visit& visit) const {
    std::vector<bool> seen(mesh_.vertex_count());
    for (const Face& face : faces_) {
      for (std::size_t k = 0; k < 3; ++k) {
        const auto vertex = static_cast<std::size_t>(mesh_.faces[3 * face.number + k]);
        if (!seen[vertex]) visit(corners_of(face.number)[k]);
        seen[vertex] = true;
      }
    }
  }

  [[nodiscard]] Triangle corners_of(std::size_t face) const { return corners_in(mesh_, face); }

  /// Near ones after each other.
  [[nodiscard]] std::vector<std::uint32_t> faces_in_order() const {
    std::vector<std::uint32_t> numbers(faces_.size());
    std::ranges::transform(faces_, numbers.begin(), &Face::number);
    return numbers;
  }

  struct Search {
    Point from;
    double enough;       ///< It may end once it has found a face this near.
    std::uint32_t face;  ///< A guess, and then the answer.
    double distance;
  };

  void find(Search& search) const {
    search.distance = to_triangle(search.from, corners_of(search.face));
    descend(1, faces_, search);
  }

  /// Whether `holds` does for a face. Boxes for which `may_hold` does not are passed over.
  template <class MayHold, class Holds>
  [[nodiscard]] bool has_any(const MayHold& may_hold, const Holds& holds) const {
    const auto look = [&](const auto& self, std::size_t node, std::span<const Face> faces) -> bool {
      if (!may_hold(boxes_[node])) return false;
      if (faces.size() <= kLeaf) return std::ranges::any_of(faces, holds, &Face::number);
      return self(self, 2 * node, faces.first(faces.size() / 2)) ||
             self(self, 2 * node + 1, faces.subspan(faces.size() / 2));
    };
    return !faces_.empty() && look(look, 1, faces_);
  }

 private:
  static constexpr std::size_t kLeaf = 4;

  struct Face {
    std::array<float, 3> centre;
    std::uint32_t number;
  };

  [[nodiscard]] const float* corner(std::size_t face, std::size_t k) const {
    return &mesh_.vertices[3 * static_cast<std::size_t>(mesh_.faces[3 * face + k])];
  }

  void build(std::size_t node, std::span<Face> faces) {
    Box& box = boxes_[node];
    if (faces.size() <= kLeaf) {
      for (std::size_t k = 0; k < 3 * faces.size(); ++k) box.add(corner(faces[k / 3].number, k % 3));
      return;
    }
    Box centres;
    for (const Face& face : faces) centres.add(face.centre.data());
    std::size_t axis = 0;
    for (const std::size_t k : {1, 2}) {
      if (centres.high[k] - centres.low[k] > centres.high[axis] - centres.low[axis]) axis = k;
    }
    std::nth_element(faces.begin(), faces.begin() + std::ssize(faces) / 2, faces.end(),
                     [axis](const Face& a, const Face& b) { return a.centre[axis] < b.centre[axis]; });
    build(2 * node, faces.first(faces.size() / 2));
    build(2 * node + 1, faces.subspan(faces.size() / 2));
    for (const Box* half : {&boxes_[2 * node], &boxes_[2 * node + 1]}) {
      box.add(half->low.data());
      box.add(half->high.data());
    }
    bound_across(box, faces);
  }

  void bound_across(Box& box, std::span<const Face> faces) const {
    const Triangle c = corners_of(faces[faces.size() / 2].number);
    const Point along = longest_side(c);
    const Point across = cross(along, normal_of(c));
    if (!(length(across) > 0 && 8 * length(normal_of(c)) < dot(along, along))) return;
    box.across = normalised(across);
    box.least = box.most = dot(c[0], box.across);
    for (const Face& face : faces) {
      for (const Point& p : corners_of(face.number))
        std::tie(box.least, box.most) =
            std::pair(std::min(box.least, dot(p, box.across)), std::max(box.most, dot(p, box.across)));
    }
  }

  void descend(std::size_t node, std::span<const Face> faces, Search& search) const {
    if (search.distance <= search.enough) return;
    if (faces.size() <= kLeaf) {
      for (const Face& face : faces) {
        const double distance = to_triangle(search.from, corners_of(face.number));
        if (distance < search.distance) std::tie(search.distance, search.face) = std::pair(distance, face.number);
      }
      return;
    }
    const std::array halves{faces.first(faces.size() / 2), faces.subspan(faces.size() / 2)};
    const std::array gaps{boxes_[2 * node].distance(search.from), boxes_[2 * node + 1].distance(search.from)};
    const std::size_t nearer = gaps[1] < gaps[0] ? 1 : 0;
    for (const std::size_t half : {nearer, 1 - nearer}) {
      if (gaps[half] < search.distance) descend(2 * node + half, halves[half], search);
    }
  }

  const TriangleMesh& mesh_;
  std::vector<Face> faces_;
  std::vector<Box> boxes_;
};

}  // namespace ordito::nearest
