// Seen along its normal, a flat's faces all turn one way. So the number of them over a point changes only at its rim,
// and a convex piece that meets no rim lies over the flat everywhere if it does anywhere.
#include "geometry/flats.hpp"

#include "geometry/edges.hpp"

namespace ordito::nearest {
namespace {

constexpr std::uint32_t kNobody = ~0U;
constexpr std::size_t kLeastFaces = 8;  ///< Fewer are as soon taken one by one.

/// Whether some of a segment is on or above all the planes.
bool reaches_into(const Point& from, const Point& to, std::span<const Plane> sides) {
  double first = 0;
  double last = 1;
  for (const Plane& side : sides) {
    const double a = side.height(from);
    const double b = side.height(to);
    if (a < 0 && b < 0) return false;
    if (a < 0) first = std::max(first, a / (a - b));
    if (b < 0) last = std::min(last, a / (a - b));
  }
  return first <= last;
}

}  // namespace

Flats::Flats(const TriangleMesh& mesh, double limit)
    : mesh_(mesh), limit_(limit), flat_of_face_(mesh.face_count(), kNobody) {
  const std::vector<std::int32_t> corners = welded<float>(mesh.vertices, mesh.faces);
  Neighbours neighbours(mesh.face_count(), {kNobody, kNobody, kNobody});
  Edges(corners, mesh.vertex_count()).for_each([&](std::int32_t low, std::int32_t high, Edges::Uses uses) {
    if (uses.size() != 2 || uses[0].is_backwards() == uses[1].is_backwards()) return;
    for (const std::size_t k : {0, 1}) {
      const std::int32_t* const face = &corners[std::size_t{3} * uses[k].face()];
      neighbours[uses[k].face()][std::find(face, face + 3, uses[k].is_backwards() ? high : low) - face] =
          uses[1 - k].face();
    }
  });
  // The largest faces have the truest normals.
  std::vector<std::pair<float, std::uint32_t>> seeds(mesh.face_count());
  for (std::uint32_t face = 0; face < seeds.size(); ++face)
    seeds[face] = {static_cast<float>(-length(normal_of(corners_in(mesh, face)))), face};
  std::ranges::sort(seeds);
  for (const auto& [size, seed] : seeds) {
    if (flat_of_face_[seed] != kNobody) continue;
    for (const std::size_t face : grow(seed, neighbours)) {
      for (std::size_t k = 0; k < 3; ++k) {
        if (neighbours[face][k] != kNobody && flat_of_face_[neighbours[face][k]] == flat_of_face_[face]) continue;
        const std::int32_t end = mesh.faces[3 * face + (k + 1) % 3];
        rims_.faces.insert(rims_.faces.end(), {mesh.faces[3 * face + k], end, end});
        flat_of_rim_.push_back(flat_of_face_[face]);
      }
    }
  }
  rims_.vertices = mesh.vertices;
  rim_tree_.emplace(rims_);
}

/// Adds a flat, and gives its faces if it is of use.
std::vector<std::uint32_t> Flats::grow(std::uint32_t seed, const Neighbours& neighbours) {
  const auto number = flat_of_face_[seed] = static_cast<std::uint32_t>(flats_.size());
  Plane plane{corners_in(mesh_, seed)[0], normal_of(corners_in(mesh_, seed))};
  const auto farthest = [&](const Triangle& c) {
    const double height =
        std::max({std::abs(plane.height(c[0])), std::abs(plane.height(c[1])), std::abs(plane.height(c[2]))});
    return dot(normal_of(c), plane.normal) > 0 ? height / length(plane.normal) : HUGE_VAL;
  };
  std::vector faces{seed};
  for (std::size_t done = 0; done < faces.size(); ++done) {
    for (const std::uint32_t next : neighbours[faces[done]]) {
      if (next == kNobody || flat_of_face_[next] != kNobody || !(farthest(corners_in(mesh_, next)) <= limit_ / 8))
        continue;
      flat_of_face_[next] = number;
      plane.normal = plane.normal + normal_of(corners_in(mesh_, next));
      faces.push_back(next);
    }
  }
  double thickness = faces.size() < kLeastFaces ? HUGE_VAL : 0;
  for (const std::uint32_t face : faces) thickness = std::max(thickness, farthest(corners_in(mesh_, face)));
  flats_.push_back({{plane.origin, normalised(plane.normal)}, thickness});
  if (!(thickness < limit_)) faces.clear();
  return faces;
}

bool Flats::covers(std::span<const Point> piece, const Point& middle, double radius, std::uint32_t face) const {
  const std::uint32_t number = flat_of_face_[face];
  const Flat& flat = flats_[number];
  const Point& up = flat.plane.normal;
  const auto is_level = [&](const Point& p) { return std::abs(flat.plane.height(p)) + flat.thickness <= limit_ / 2; };
  if (!std::ranges::all_of(piece, is_level)) return false;
  const Triangle c = corners_in(mesh_, face);
  for (std::size_t k = 0; k < 3; ++k) {
    if (dot(cross(c[(k + 1) % 3] - c[k], middle - c[k]), up) < 0) return false;
  }

  // The other half of the limit lets the piece shrink, and so come off a rim that it touches.
  const auto corner = [&](std::size_t i) {
    return moved(piece[i % piece.size()], std::min(1.0, limit_ / 2 / radius), middle - piece[i % piece.size()]);
  };
  double turn = 0;
  for (std::size_t i = 0; i < piece.size(); ++i) turn += dot(cross(corner(i) - middle, corner(i + 1) - middle), up);
  std::vector<Plane> sides;
  for (std::size_t i = 0; i < piece.size(); ++i) {
    const Point inward = times(cross(up, corner(i + 1) - corner(i)), turn < 0 ? -1 : 1);
    // A short side has no true direction. Without it the piece only seems larger.
    if (length(inward) > 1e-9 * radius)
      sides.push_back({moved(corner(i), -1e-6 * radius / length(inward), inward), inward});
  }
  const auto may_reach = [&](const Box& box) {
    const auto has_room = [&](const Plane& side) {
      const auto end = [&](std::size_t k, double way) { return way > 0 ? box.high[k] : box.low[k]; };
      return side.height({end(0, side.normal.x), end(1, side.normal.y), end(2, side.normal.z)}) >= 0;
    };
    return box.distance(middle) <= std::pow(radius + limit_, 2) && std::ranges::all_of(sides, has_room);
  };
  return !rim_tree_->has_any(may_reach, [&](std::uint32_t rim) {
    return flat_of_rim_[rim] == number && reaches_into(corners_in(rims_, rim)[0], corners_in(rims_, rim)[1], sides);
  });
}

}  // namespace ordito::nearest
