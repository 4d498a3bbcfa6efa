#include "geometry/distance.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "arith/triangle.hpp"

namespace ordito {
namespace {

using Point = kernels::Vec3<double>;
using Triangle = std::array<Point, 3>;

Point moved(const Point& p, double times, const Point& step) {
  return {p.x + times * step.x, p.y + times * step.y, p.z + times * step.z};
}

Triangle corners_in(const TriangleMesh& mesh, std::size_t face) {
  const auto point = [&](std::size_t k) {
    return kernels::convert<double>(kernels::load_row(mesh.vertices.data(), mesh.faces[3 * face + k]));
  };
  return {point(0), point(1), point(2)};
}

Point normal_of(const Triangle& c) { return cross(c[1] - c[0], c[2] - c[0]); }

/// All distances are squared until the end.
double to_segment(const Point& p, const Point& from, const Point& to) {
  const Point along = to - from;
  const double share = dot(along, along) > 0 ? std::clamp(dot(p - from, along) / dot(along, along), 0.0, 1.0) : 0;
  const Point gap = p - moved(from, share, along);
  return dot(gap, gap);
}

double to_triangle(const Point& p, const Triangle& corners) {
  const auto& [a, b, c] = corners;
  const Point normal = normal_of(corners);
  const auto is_inside = [&](const Point& from, const Point& to) {
    return dot(cross(to - from, p - from), normal) > 0;
  };
  if (is_inside(a, b) && is_inside(b, c) && is_inside(c, a))
    return std::pow(dot(p - a, normal), 2) / dot(normal, normal);
  return std::min({to_segment(p, a, b), to_segment(p, b, c), to_segment(p, c, a)});
}

struct Box {
  std::array<float, 3> low{HUGE_VALF, HUGE_VALF, HUGE_VALF};
  std::array<float, 3> high{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF};

  void add(const float* point) {
    for (std::size_t k = 0; k < 3; ++k) {
      low[k] = std::min(low[k], point[k]);
      high[k] = std::max(high[k], point[k]);
    }
  }

  [[nodiscard]] double distance(const Point& p) const {
    const auto outside = [&](std::size_t k, double x) { return std::max({low[k] - x, x - high[k], 0.0}); };
    const Point gap{outside(0, p.x), outside(1, p.y), outside(2, p.z)};
    return dot(gap, gap);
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
        const double u = std::fmod(0.5 + taken * 0.7548776662466927, 1);
        const double v = std::fmod(0.5 + taken * 0.5698402909980532, 1);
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
    box = boxes_[2 * node];
    box.add(boxes_[2 * node + 1].low.data());
    box.add(boxes_[2 * node + 1].high.data());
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

SurfaceDistance one_way(const Surface& from, const Surface& to) {
  Surface::Search search{};
  double largest = 0;
  double sum = 0;
  double count = 0;
  // From within a large ball all faces are nearly as near. But a distance shrinks by no more than the point moves.
  Point anchor{};
  double at_anchor = 0;
  const auto measure = [&](const Point& point, double harmless) {
    constexpr double kCloseEnough = 1.0005;
    const double least = std::max(0.0, at_anchor - length(point - anchor));
    search.from = point;
    search.enough = std::max(harmless, std::pow(kCloseEnough * least, 2));
    to.find(search);
    if (search.distance > search.enough) std::tie(anchor, at_anchor) = std::pair(point, std::sqrt(search.distance));
    largest = std::max(largest, search.distance);
  };
  from.sample([&](const Point& point) {
    measure(point, 0);
    sum += search.distance;
    ++count;
  });
  from.visit_corners([&](const Point& point) { measure(point, largest); });
  return {std::sqrt(largest), std::sqrt(sum / count)};
}

/// The distance to one face is convex, so a convex piece is near that face if its corners are. A piece that no single
/// face covers is cut, along the side of one if that helps, so that the work does not grow as the limit shrinks.
class Cover {
 public:
  Cover(const Surface& surface, double limit) : surface_(surface), limit_(limit) {}

  /// Gives the face that is nearest to the middle, unless it has found a point beyond.
  std::optional<std::uint32_t> cover(const Triangle& corners) {
    points_.assign(corners.begin(), corners.end());
    search_.enough = 0;
    return cover_last(0, 0);
  }

  [[nodiscard]] const Point& last_point() const { return search_.from; }

 private:
  struct Plane {
    Point origin;
    Point normal;

    [[nodiscard]] double height(const Point& p) const { return dot(p - origin, normal); }
  };

  /// The piece is `points_` from `first` on.
  std::optional<std::uint32_t> cover_last(std::size_t first, int depth) {
    constexpr int kMostAlongSides = 60;
    const std::span<const Point> piece = std::span(points_).subspan(first);
    Point middle{};
    for (const Point& p : piece) middle = moved(middle, 1.0 / static_cast<double>(piece.size()), p);
    const Point tip = *std::ranges::max_element(piece, {}, [&](const Point& p) { return dot(p - middle, p - middle); });
    const double radius = length(tip - middle);
    search_.from = middle;
    surface_.find(search_);
    search_.enough = limit_ * limit_ / 16;
    const std::uint32_t nearest = search_.face;
    const Triangle face = surface_.corners_of(nearest);
    const auto is_covered = [&](const Point& p) { return to_triangle(p, face) <= limit_ * limit_; };
    if (std::sqrt(search_.distance) + radius <= limit_ || std::ranges::all_of(piece, is_covered)) return nearest;
    if (search_.distance > limit_ * limit_ || radius < 1e-3 * limit_) return std::nullopt;

    const Plane across{middle, tip - middle};
    const Plane cut = depth < kMostAlongSides ? best_side(piece, face).value_or(across) : across;
    const std::size_t end = points_.size();
    for (const double sign : {-1, 1}) {
      for (std::size_t i = first; i < end; ++i) {
        const Point p = points_[i];
        const Point q = points_[i + 1 < end ? i + 1 : first];
        const double at_p = sign * cut.height(p);
        const double at_q = sign * cut.height(q);
        if (at_p >= 0) points_.push_back(p);
        if (at_p * at_q < 0) points_.push_back(moved(p, at_p / (at_p - at_q), q - p));
      }
      if (!cover_last(end, depth + 1)) return std::nullopt;
      points_.resize(end);
    }
    return nearest;
  }

  /// The plane, upright on a side of the face, that cuts the most off a piece.
  [[nodiscard]] std::optional<Plane> best_side(std::span<const Point> piece, const Triangle& face) const {
    const Point normal = normal_of(face);
    std::optional<Plane> best;
    double most = limit_ / 8;
    for (std::size_t k = 0; k < 3; ++k) {
      const Point along = face[(k + 1) % 3] - face[k];
      // A segment is left at its ends.
      const Point out = dot(normal, normal) > 0 ? cross(along, normal) : Point{} - along;
      if (dot(out, out) == 0) continue;
      const Plane side{face[k], moved({}, 1 / length(out), out)};
      double outside = 0;
      double inside = 0;
      for (const Point& p : piece) {
        outside = std::max(outside, side.height(p));
        inside = std::max(inside, -side.height(p));
      }
      if (inside > limit_ / 8 && outside > most) std::tie(best, most) = std::pair(side, outside);
    }
    return best;
  }

  const Surface& surface_;
  double limit_;
  Surface::Search search_{};
  std::vector<Point> points_;
};

}  // namespace

Nearness bound_distance(const TriangleMesh& from, const TriangleMesh& to, double limit) {
  const Surface surface(to);
  Cover cover(surface, limit);
  Nearness found{{}, std::vector<float>(from.face_count())};
  for (const std::uint32_t face : Surface(from).faces_in_order()) {
    const Triangle corners = corners_in(from, face);
    const std::optional<std::uint32_t> nearest = cover.cover(corners);
    if (!nearest) return {std::array{cover.last_point().x, cover.last_point().y, cover.last_point().z}, {}};
    const Point other = normal_of(surface.corners_of(*nearest));
    found.facing[face] = static_cast<float>(dot(normal_of(corners), other) / (2 * length(other) + 1e-300));
  }
  return found;
}

SurfaceDistance surface_distance(const TriangleMesh& a, const TriangleMesh& b) {
  std::optional<Surface> first;
  std::optional<Surface> second;
  tbb::parallel_invoke([&] { first.emplace(a); }, [&] { second.emplace(b); });
  SurfaceDistance there;
  SurfaceDistance back;
  tbb::parallel_invoke([&] { there = one_way(*first, *second); }, [&] { back = one_way(*second, *first); });
  return {std::max(there.largest, back.largest), std::hypot(there.rms, back.rms) / std::sqrt(2)};
}

}  // namespace ordito
