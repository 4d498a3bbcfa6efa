#include "geometry/same_shape.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>

#include "base/text.hpp"
#include "geometry/distance.hpp"
#include "geometry/edges.hpp"
#include "geometry/points.hpp"
#include "geometry/sets.hpp"

namespace ordito {
namespace {

/// A connected piece of a surface, or the rim of one hole.
struct Part {
  std::int64_t euler = 0;  ///< Vertices - edges + faces, which a handle lowers by 2 and a hole by 1.
  std::size_t holes = 0;
  bool has_seams = false;
  double volume = 0;
  std::array<float, 6> bounds{HUGE_VALF, HUGE_VALF, HUGE_VALF,
                              HUGE_VALF, HUGE_VALF, HUGE_VALF};  ///< Of xyz, and of -xyz.

  [[nodiscard]] auto key() const { return std::tuple(euler, holes, !has_seams && volume < 0); }

  void add(const float* point) {
    for (std::size_t k = 0; k < 6; ++k) bounds[k] = std::min(bounds[k], k < 3 ? point[k] : -point[k - 3]);
  }

  /// Along a direction that no grid has. It moves by no more than the bounds do.
  [[nodiscard]] double height() const { return 0.43 * bounds[0] + 0.3247 * bounds[1] + 0.2451 * bounds[2]; }
};

/// The edges at which a surface does not simply go on.
constexpr std::array kSeams{"the rims of the holes", "the flipped edges", "the non-manifold edges"};

/// All of a surface that meshing it again does not change.
struct Build {
  std::vector<Part> parts;
  std::vector<Part> holes;
  double enclosed = 0;          ///< By the parts without seams.
  std::vector<bool> is_closed;  ///< For each face, whether its part has no seams.
  std::array<TriangleMesh, kSeams.size()> seams;
  Sets patches;  ///< Of faces, up to the seams.

  Build() = default;
  Build(const std::vector<float>& vertices, const std::vector<std::int32_t>& faces,
        const std::vector<std::uint32_t>& polygons)
      : is_closed(faces.size() / 3), patches(faces.size() / 3) {
    Sets joined(vertices.size() / 3);
    Sets rims(vertices.size() / 3);
    std::vector<bool> is_used(vertices.size() / 3);
    std::vector<bool> is_on_rim(vertices.size() / 3);
    const Edges edges(faces, is_used.size());
    edges.for_each([&](std::int32_t low, std::int32_t high, Edges::Uses /*uses*/) { joined.join(low, high); });
    std::map<std::uint32_t, Part> by_root;
    std::vector<Edges::Use> uses;
    edges.for_each([&](std::int32_t low, std::int32_t high, Edges::Uses all) {
      Part& part = by_root[joined.root(low)];
      is_used[low] = is_used[high] = true;
      // A polygon's diagonal is an edge of its own, even where another lies on it.
      uses.clear();
      for (const Edges::Use use : all) {
        if (uses.empty() || !is_diagonal(use, uses.back(), polygons)) {
          uses.push_back(use);
          continue;
        }
        patches.join(use.face(), uses.back().face());
        uses.pop_back();
        --part.euler;
      }
      if (uses.empty()) return;
      --part.euler;
      if (uses.size() == 2 && uses[0].is_backwards() != uses[1].is_backwards())
        return patches.join(uses[0].face(), uses[1].face());
      part.has_seams = true;
      add_segment(seams[std::min<std::size_t>(uses.size(), 3) - 1], vertices, low, high);
      if (uses.size() > 1) return;
      is_on_rim[low] = is_on_rim[high] = true;
      rims.join(low, high);
    });
    std::map<std::uint32_t, Part> by_rim;
    for (std::uint32_t vertex = 0; vertex < is_used.size(); ++vertex) {
      if (!is_used[vertex]) continue;
      Part& part = by_root[joined.root(vertex)];
      ++part.euler;
      part.add(&vertices[std::size_t{3} * vertex]);
      if (!is_on_rim[vertex]) continue;
      if (rims.root(vertex) == vertex) ++part.holes;
      by_rim[rims.root(vertex)].add(&vertices[std::size_t{3} * vertex]);
    }
    for (std::size_t i = 0; i < faces.size(); i += 3) {
      if (repeats_a_corner(&faces[i])) continue;
      const std::uint32_t root = joined.root(faces[i]);
      const auto arm = [&](std::size_t k) { return point_at(vertices, faces[i + k]) - point_at(vertices, root); };
      Part& part = by_root[root];
      ++part.euler;
      part.volume += dot(arm(0), cross(arm(1), arm(2)));
      is_closed[i / 3] = !part.has_seams;
    }
    for (const auto& [root, part] : by_root) {
      parts.push_back(part);
      enclosed += part.has_seams ? 0 : part.volume;
    }
    for (const auto& [root, rim] : by_rim) holes.push_back(rim);
    std::ranges::sort(parts, {}, &Part::key);
  }

  static void add_segment(TriangleMesh& seam, const std::vector<float>& vertices, std::size_t from, std::size_t to) {
    const auto first = static_cast<std::int32_t>(seam.vertex_count());
    for (const std::size_t end : {from, to})
      seam.vertices.insert(seam.vertices.end(), &vertices[3 * end], &vertices[3 * end] + 3);
    seam.faces.insert(seam.faces.end(), {first, first + 1, first + 1});
  }
};

std::string difference_in_parts(const std::vector<Part>& a, const std::vector<Part>& b) {
  if (a.size() != b.size()) return fmt::format("{} against {}", counted(a.size(), "part"), with_commas(b.size()));
  std::array<std::size_t, 2> holes{};
  for (std::size_t i = 0; i < a.size(); ++i) holes = {holes[0] + a[i].holes, holes[1] + b[i].holes};
  if (holes[0] != holes[1])
    return fmt::format("{} against {}", counted(holes[0], "hole or crack", "holes or cracks"), with_commas(holes[1]));
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].euler != b[i].euler || a[i].holes != b[i].holes) return "a part has other handles, holes or inner faces";
    if (a[i].key() != b[i].key()) return "a part is turned inside out";
  }
  return "";
}

/// Whether each has one of its own among the others, of the same build and with bounds within `limit` of its own.
bool have_partners(std::vector<Part> ours, const std::vector<Part>& theirs, double limit) {
  std::ranges::sort(ours, {}, &Part::height);
  std::multimap<double, const Part*> free;
  for (const Part& part : theirs) free.emplace(part.height(), &part);
  for (const Part& part : ours) {
    auto best = free.end();
    double least = limit;
    for (auto other = free.lower_bound(part.height() - limit);
         other != free.end() && other->first <= part.height() + least; ++other) {
      double gap = other->second->key() == part.key() ? 0 : HUGE_VAL;
      for (std::size_t k = 0; k < 6; ++k)
        gap = std::max<double>(gap, std::abs(other->second->bounds[k] - part.bounds[k]));
      if (gap <= least) std::tie(best, least) = std::pair(other, gap);
    }
    if (best == free.end()) return false;
    free.erase(best);
  }
  return true;
}

/// Single faces may disagree, where a surface is rough or has a sharp edge. A closed part goes by its volume instead,
/// since the nearest face may be on the other side of a thin wall.
bool has_turned_patch(Build& build, const std::vector<float>& facing) {
  std::vector<double> votes(facing.size());
  for (std::uint32_t face = 0; face < facing.size(); ++face)
    votes[build.patches.root(face)] += build.is_closed[face] ? 0 : facing[face];
  return std::ranges::any_of(votes, [](double vote) { return vote < 0; });
}

/// The edges at which two faces turn back on each other by more than that cosine says. A face that is thinner than
/// `limit` has no direction to speak of.
TriangleMesh sharp_edges(const std::vector<float>& vertices, const std::vector<std::int32_t>& faces, double cosine,
                         double limit) {
  std::vector<Point> normals(faces.size() / 3);
  for (std::size_t face = 0; face < normals.size(); ++face) {
    const Triangle corners = triangle_at(vertices, &faces[3 * face]);
    const Point normal = normal_of(corners);
    if (length(normal) > limit * length(longest_side(corners))) normals[face] = normal;
  }
  TriangleMesh sharp;
  Edges(faces, vertices.size() / 3).for_each([&](std::int32_t low, std::int32_t high, Edges::Uses uses) {
    if (uses.size() != 2 || uses[0].is_backwards() == uses[1].is_backwards()) return;
    const auto& first = normals[uses[0].face()];
    const auto& second = normals[uses[1].face()];
    if (dot(first, second) < cosine * length(first) * length(second)) Build::add_segment(sharp, vertices, low, high);
  });
  return sharp;
}

class Judge {
 public:
  Judge(const Figure& a, const Figure& b, double limit, const std::array<double, 3>& origin)
      : shapes_{&a, &b}, limit_(limit), origin_(origin) {}

  std::string run() {
    const TriangleMesh& a = shapes_[0]->mesh;
    const TriangleMesh& b = shapes_[1]->mesh;
    if (!shapes_[0]->is_surface) return gap_between(a, b, "the lines or points");
    const bool by_number = shapes_[0]->shares_vertices && shapes_[1]->shares_vertices;
    std::array<Build, 2> builds;
    std::array<std::vector<std::int32_t>, 2> faces;
    for_both([&](std::size_t i) {
      const TriangleMesh& mesh = shapes_[i]->mesh;
      faces[i] = by_number ? mesh.faces : welded<float>(mesh.vertices, mesh.faces);
      builds[i] = Build(mesh.vertices, faces[i], shapes_[i]->polygons);
    });
    std::string found = difference_in_parts(builds[0].parts, builds[1].parts);
    for (std::size_t k = 0; k < kSeams.size() && found.empty(); ++k)
      found = gap_between(builds[0].seams[k], builds[1].seams[k], kSeams[k]);
    if (found.empty()) found = gap_between(a, b, "the surfaces");
    if (!found.empty()) return found;
    if (!have_partners(builds[0].parts, builds[1].parts, limit_)) return "a part has moved, or is turned inside out";
    if (!have_partners(builds[0].holes, builds[1].holes, limit_)) return "a hole has moved";
    if (builds[0].enclosed * builds[1].enclosed < 0) return "the whole is turned inside out";
    for (std::size_t i = 0; i < 2 && found.empty(); ++i) {
      if (has_turned_patch(builds[i], nearness_[i].facing)) found = "a piece of the surface faces the other way";
      // A fold must be a sharp edge of the other as well.
      const TriangleMesh folds = sharp_edges(shapes_[i]->mesh.vertices, faces[i], -0.9, limit_);
      if (folds.faces.empty() || !found.empty()) continue;
      const TriangleMesh creases = sharp_edges(shapes_[1 - i]->mesh.vertices, faces[1 - i], 0.5, 0);
      if (creases.faces.empty() || bound_distance(folds, creases, limit_).beyond)
        found = fmt::format("faces of the {} are folded over", i == 0 ? "first" : "second");
    }
    return found;
  }

 private:
  template <class Work>
  static void for_both(const Work& work) {
    tbb::parallel_invoke([&] { work(0); }, [&] { work(1); });
  }

  std::string gap_between(const TriangleMesh& a, const TriangleMesh& b, const char* what) {
    if (a.faces.empty() || b.faces.empty())
      return a.faces.size() == b.faces.size() ? "" : fmt::format("{} are only in one", what);
    for_both([&](std::size_t i) { nearness_[i] = bound_distance(i == 0 ? a : b, i == 0 ? b : a, limit_); });
    for (const Nearness& each : nearness_) {
      if (!each.beyond) continue;
      const auto at = [&](std::size_t k) { return origin_[k] + (*each.beyond)[k]; };
      return fmt::format("{} are more than {:.3g} apart at ({:.8g}, {:.8g}, {:.8g})", what, limit_, at(0), at(1),
                         at(2));
    }
    return "";
  }

  std::array<const Figure*, 2> shapes_;
  double limit_;
  std::array<double, 3> origin_;
  std::array<Nearness, 2> nearness_;
};

}  // namespace

std::string difference_in_shape(const Figure& a, const Figure& b, double limit, const std::array<double, 3>& origin) {
  return Judge(a, b, limit, origin).run();
}

}  // namespace ordito
