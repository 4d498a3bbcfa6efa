#include "geometry/distance.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include "geometry/flats.hpp"

namespace ordito {
namespace nearest {
namespace {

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
/// face or flat covers is cut, along the side of one if that helps, so that the work does not grow as the limit
/// shrinks.
class Cover {
 public:
  Cover(const Surface& surface, const Flats& flats, double limit) : surface_(surface), flats_(flats), limit_(limit) {}

  /// Gives the face that is nearest to the middle, unless it has found a point beyond.
  std::optional<std::uint32_t> cover(const Triangle& corners) {
    points_.assign(corners.begin(), corners.end());
    search_.enough = 0;
    return cover_last(0, 0);
  }

  [[nodiscard]] const Point& last_point() const { return search_.from; }

 private:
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

    if (flats_.covers(piece, middle, radius, nearest)) return nearest;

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
  const Flats& flats_;
  double limit_;
  Surface::Search search_{};
  std::vector<Point> points_;
};

}  // namespace
}  // namespace nearest

Nearness bound_distance(const TriangleMesh& from, const TriangleMesh& to, double limit) {
  using namespace nearest;
  const Surface surface(to);
  const Flats flats(to, limit);
  Cover cover(surface, flats, limit);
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
  using namespace nearest;
  std::optional<Surface> first;
  std::optional<Surface> second;
  tbb::parallel_invoke([&] { first.emplace(a); }, [&] { second.emplace(b); });
  SurfaceDistance there;
  SurfaceDistance back;
  tbb::parallel_invoke([&] { there = one_way(*first, *second); }, [&] { back = one_way(*second, *first); });
  return {std::max(there.largest, back.largest), std::hypot(there.rms, back.rms) / std::sqrt(2)};
}

}  // namespace ordito
