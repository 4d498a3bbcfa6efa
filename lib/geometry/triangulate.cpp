#include "geometry/triangulate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "geometry/points.hpp"
#include "sizes.hpp"

namespace ordito {
namespace {

using kernels::i32;
using FlatPoint = std::array<double, 2>;

/// Positive if a, b, c turn left.
double turn(const FlatPoint& a, const FlatPoint& b, const FlatPoint& c) {
  return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
}

/// Clips the ears of a counter-clockwise polygon. Only a corner that is not convex can lie in an ear, so those are kept
/// in a tree of boxes, and a polygon of very many corners does not take quadratic time.
class EarClipper {
 public:
  explicit EarClipper(std::vector<FlatPoint> points)
      : points_(std::move(points)), before_(points_.size()), after_(points_.size()), gone_(points_.size()) {
    const auto count = static_cast<i32>(points_.size());
    for (i32 i = 0; i < count; ++i) {
      before_[i] = (i + count - 1) % count;
      after_[i] = (i + 1) % count;
      if (!is_convex(i)) blockers_.push_back(i);
    }
    boxes_.resize(blockers_.size());
    build(0, blockers_.size());
  }

  template <class Emit>
  void clip(const Emit& emit) {
    std::size_t left = points_.size();
    std::vector<i32> waiting(left);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::vector<std::size_t> changed_in(left, 0);
    i32 kept = 0;
    int stalls = 0;
    // A round clips no two neighbours, which keeps triangles small. A cut changes only its neighbours' standing.
    for (std::size_t round = 1; left > 3 && stalls < kMostStalls; ++round) {
      std::vector<i32> changed;
      for (const i32 i : waiting) {
        if (left == 3 || gone_[i] || changed_in[i] == round || !is_ear(i)) continue;
        emit(before_[i], i, after_[i]);
        remove(i);
        --left;
        kept = before_[i];
        for (const i32 neighbour : {before_[i], after_[i]}) {
          if (std::exchange(changed_in[neighbour], round) != round) changed.push_back(neighbour);
        }
      }
      if (changed.empty()) {
        ++stalls;
        for (i32 i = kept; changed.size() < left; i = after_[i]) changed.push_back(i);
      }
      waiting = std::move(changed);
    }
    // The last triangle; or, of an outline that crosses itself, whatever has no ear.
    for (i32 i = after_[kept]; after_[i] != kept; i = after_[i]) emit(kept, i, after_[i]);
  }

 private:
  static constexpr int kMostStalls = 32;

  struct Box {
    FlatPoint low, high;
    bool empty;
  };

  [[nodiscard]] double turn_at(i32 i) const { return turn(points_[before_[i]], points_[i], points_[after_[i]]); }
  [[nodiscard]] bool is_convex(i32 i) const { return turn_at(i) > 0; }

  void remove(i32 i) {
    gone_[i] = true;
    after_[before_[i]] = after_[i];
    before_[after_[i]] = before_[i];
  }

  /// A corner in line with its neighbours is an ear of no area.
  bool is_ear(i32 i) {
    const double bend = turn_at(i);
    if (bend <= 0) return bend == 0;
    return !is_blocked({points_[before_[i]], points_[i], points_[after_[i]]}, 0, blockers_.size());
  }

  /// The node of a range of `blockers_` is its middle one, and `boxes_` holds the range's box there.
  void build(std::size_t begin, std::size_t end) {
    if (begin == end) return;
    const std::size_t middle = (begin + end) / 2;
    Box box{points_[blockers_[begin]], points_[blockers_[begin]], false};
    for (std::size_t i = begin; i < end; ++i) {
      for (std::size_t axis = 0; axis < 2; ++axis) {
        box.low[axis] = std::min(box.low[axis], points_[blockers_[i]][axis]);
        box.high[axis] = std::max(box.high[axis], points_[blockers_[i]][axis]);
      }
    }
    const std::size_t axis = box.high[1] - box.low[1] > box.high[0] - box.low[0] ? 1 : 0;
    std::nth_element(&blockers_[begin], &blockers_[middle], blockers_.data() + end,
                     [&](i32 a, i32 b) { return points_[a][axis] < points_[b][axis]; });
    boxes_[middle] = box;
    build(begin, middle);
    build(middle + 1, end);
  }

  static bool may_meet(const std::array<FlatPoint, 3>& ear, const Box& box) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const auto [low, high] = std::minmax({ear[0][axis], ear[1][axis], ear[2][axis]});
      if (high < box.low[axis] || low > box.high[axis]) return false;
    }
    for (std::size_t k = 0; k < 3; ++k) {
      const FlatPoint& a = ear[k];
      const FlatPoint& b = ear[(k + 1) % 3];
      if (turn(a, b, {b[1] > a[1] ? box.low[0] : box.high[0], b[0] > a[0] ? box.high[1] : box.low[1]}) < 0)
        return false;
    }
    return true;
  }

  [[nodiscard]] bool is_empty(std::size_t begin, std::size_t end) const {
    return begin == end || boxes_[(begin + end) / 2].empty;
  }

  bool is_blocked(const std::array<FlatPoint, 3>& ear, std::size_t begin, std::size_t end) {
    const std::size_t middle = (begin + end) / 2;
    if (is_empty(begin, end) || !may_meet(ear, boxes_[middle])) return false;
    const i32 i = blockers_[middle];
    const FlatPoint& p = points_[i];
    const bool blocks = !gone_[i] && !is_convex(i);
    // A corner at one of the ear's own is the other side of a cut that leads to a hole.
    if (blocks && p != ear[0] && p != ear[1] && p != ear[2] && may_meet(ear, {p, p, false})) return true;
    if (is_blocked(ear, begin, middle) || is_blocked(ear, middle + 1, end)) return true;
    boxes_[middle].empty = gone_[i] && is_empty(begin, middle) && is_empty(middle + 1, end);
    return false;
  }

  std::vector<FlatPoint> points_;
  std::vector<i32> before_;
  std::vector<i32> after_;
  std::vector<bool> gone_;
  std::vector<i32> blockers_;
  std::vector<Box> boxes_;
};

class Face {
 public:
  Face(std::span<const i32> corners, std::span<const float> positions) : corners_(corners), positions_(positions) {
    for (std::size_t i = 1; i + 1 < corners.size(); ++i) normal_ = normal_ + fan_normal(i);
  }

  /// A fan covers the face once exactly when none of its triangles faces backwards.
  [[nodiscard]] bool has_valid_fan() const {
    for (std::size_t i = 1; i + 1 < corners_.size(); ++i) {
      if (dot(fan_normal(i), normal_) < 0) return false;
    }
    return true;
  }

  /// The corners as seen along the axis nearest to the normal, counter-clockwise.
  [[nodiscard]] std::vector<FlatPoint> outline() const {
    const std::array<double, 3> n{normal_.x, normal_.y, normal_.z};
    const auto by_size = [](double a, double b) { return std::abs(a) < std::abs(b); };
    const auto axis = static_cast<std::size_t>(std::max_element(n.begin(), n.end(), by_size) - n.begin());
    std::vector<FlatPoint> points;
    points.reserve(corners_.size());
    for (const std::size_t vertex : corners_) {
      const double u = positions_[3 * vertex + (axis + 1) % 3];
      const double v = positions_[3 * vertex + (axis + 2) % 3];
      points.push_back(n[axis] > 0 ? FlatPoint{u, v} : FlatPoint{v, u});
    }
    return points;
  }

 private:
  [[nodiscard]] Point at(std::size_t i) const { return point_at(positions_, corners_[i]); }
  [[nodiscard]] Point fan_normal(std::size_t i) const { return normal_of({at(0), at(i), at(i + 1)}); }

  std::span<const i32> corners_;
  std::span<const float> positions_;
  Point normal_{};
};

}  // namespace

std::vector<i32> triangle_corners(const Polygons& faces, std::span<const float> positions) {
  const std::size_t count = faces.corners.size() - 2 * faces.size();
  if (count > kernels::kMaxMeshElements) fail("{} triangles are past the limit of 700 million", count);
  std::vector<i32> triangles;
  triangles.reserve(3 * count);
  for (std::size_t i = 0; i < faces.size(); ++i) {
    const auto first = static_cast<i32>(faces.start(i));
    const auto emit = [&](i32 a, i32 b, i32 c) {
      triangles.insert(triangles.end(), {first + a, first + b, first + c});
    };
    const auto size = static_cast<i32>(faces[i].size());
    if (size == 3) {
      emit(0, 1, 2);
    } else if (const Face face(faces[i], positions); face.has_valid_fan()) {
      for (i32 k = 1; k + 1 < size; ++k) emit(0, k, k + 1);
    } else {
      EarClipper(face.outline()).clip(emit);
    }
  }
  return triangles;
}

std::vector<std::uint32_t> polygons_of_triangles(const Polygons& faces) {
  std::vector<std::uint32_t> polygons;
  for (std::uint32_t face = 0; !faces.all_triangles() && face < faces.size(); ++face)
    polygons.insert(polygons.end(), faces[face].size() - 2, face);
  return polygons;
}

std::vector<i32> triangulate(Polygons faces, std::span<const float> positions) {
  if (faces.all_triangles()) return std::move(faces.corners);
  std::vector<i32> triangles = triangle_corners(faces, positions);
  for (i32& corner : triangles) corner = faces.corners[static_cast<std::size_t>(corner)];
  return triangles;
}

}  // namespace ordito
