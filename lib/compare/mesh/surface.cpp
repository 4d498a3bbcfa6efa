#include "compare/mesh/surface.hpp"

#include <oneapi/tbb/parallel_sort.h>

#include <numeric>
#include <unordered_map>

#include "arith/random.hpp"
#include "geometry/points.hpp"
#include "geometry/sets.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::compare {
namespace {

constexpr std::array<Side, 2> kSides{&Field::a, &Field::b};

/// A row of one of the two meshes.
struct At {
  std::size_t side;
  std::size_t row;
};

bool agree(const Fields& fields, At x, At y) {
  return std::ranges::all_of(fields, [&](const Field& field) {
    return field.rule.excess((field.*kSides[x.side])[x.row], (field.*kSides[y.side])[y.row]) <= 1;
  });
}

struct MeshTriangle {
  At face;
  std::array<std::int32_t, 3> corners;  ///< Rows of its mesh's corners.
  std::array<Row, 3> points;
};

using Edge = std::tuple<Row, Row, bool, Row>;  // Its lower and higher point, whether it rises, and its triangle.

/// Calls `visit` with all the uses of each edge.
template <class Visit>
void for_each_edge(std::vector<Edge> edges, const Visit& visit) {
  tbb::parallel_sort(edges.begin(), edges.end());
  for (auto first = edges.begin(), end = first; first != edges.end(); first = end) {
    while (end != edges.end() && get<0>(*end) == get<0>(*first) && get<1>(*end) == get<1>(*first)) ++end;
    visit(std::span<const Edge>(first, end));
  }
}

class Surfaces {
 public:
  Surfaces(const MeshFields& fields, const Model& a, const Model& b) : m_(fields), models_{&a, &b} {}

  std::optional<std::size_t> recut() {
    const std::array<std::vector<Row>, 2> points = number_points();
    for (const std::size_t side : {0, 1}) add_triangles(side, points[side]);
    if (!every_point_is_shared_or_used(points)) return std::nullopt;
    sets_ = Sets(triangles_.size());
    slide_points_along_creases();
    std::size_t count = 0;
    const std::vector<std::pair<Row, Row>> members = patches();
    std::vector<const MeshTriangle*> patch;
    for (std::size_t i = 0; i < members.size(); ++i) {
      patch.push_back(&triangles_[members[i].second]);
      if (i + 1 < members.size() && members[i + 1].first == members[i].first) continue;
      const bool twins = patch.size() == 2;
      if (!has_one_outline(patch) || !has_one_look(patch) || (!twins && !is_flat(patch))) return std::nullopt;
      for (const MeshTriangle* triangle : patch) count += !twins && triangle->face.side == 0 ? 1 : 0;
      patch.clear();
    }
    return count;
  }

 private:
  using Patch = std::span<const MeshTriangle* const>;

  /// Equal vertices of a mesh are one point, and so are those of the two that pair up.
  std::array<std::vector<Row>, 2> number_points() {
    std::array<std::vector<Row>, 2> points;
    std::array<std::vector<Row>, 2> distinct;
    for (const std::size_t side : {0, 1}) {
      std::unordered_map<std::uint64_t, Row> seen;
      for (Row vertex = 0; vertex < models_[side]->vertex_data.rows; ++vertex) {
        const auto [place, is_new] = seen.try_emplace(row_hash(m_.vertex, kSides[side], vertex), distinct[side].size());
        if (is_new) distinct[side].push_back(vertex);
        points[side].push_back(place->second);
      }
    }
    Fields fields = m_.vertex;
    Copies copies;
    for (const std::size_t side : {0, 1}) copies.gather(fields, kSides[side], distinct[side]);
    Pairing pairing(distinct[0].size(), distinct[1].size());
    match_rows(fields, pairing);
    for (const Row vertex : distinct[0]) vertices_.push_back({0, vertex});
    for (std::size_t i = 0; i < distinct[1].size(); ++i) {
      if (pairing.in_a[i] != kNoRow) continue;
      pairing.in_a[i] = static_cast<Row>(vertices_.size());
      vertices_.push_back({1, distinct[1][i]});
    }
    for (Row& point : points[1]) point = pairing.in_a[point];
    return points;
  }

  void add_triangles(std::size_t side, const std::vector<Row>& points) {
    const Polygons& faces = models_[side]->faces;
    std::vector<std::int32_t> corners(faces.corners.size());
    std::iota(corners.begin(), corners.end(), 0);
    if (!faces.all_triangles()) corners = triangle_corners(faces, rounded_positions(models_[side]->vertex_data));
    for (std::size_t face = 0, next = 0; face < faces.size(); ++face) {
      for (std::size_t left = faces[face].size() - 2; left > 0; --left, next += 3) {
        MeshTriangle& triangle = triangles_.emplace_back(MeshTriangle{{side, face}, {}, {}});
        for (std::size_t k = 0; k < 3; ++k) {
          triangle.corners[k] = corners[next + k];
          triangle.points[k] = points[faces.corners[corners[next + k]]];
        }
      }
    }
  }

  [[nodiscard]] bool every_point_is_shared_or_used(const std::array<std::vector<Row>, 2>& points) {
    std::vector<int> sides(vertices_.size());
    for (const int side : {0, 1}) {
      for (const Row point : points[side]) sides[point] |= 1 << side;
    }
    for (const int both : sides) is_extra_.push_back(both != 3);
    for (const MeshTriangle& triangle : triangles_) {
      for (const Row point : triangle.points) sides[point] = 3;
    }
    return std::ranges::count(sides, 3) == std::ssize(sides);
  }

  void join(const Edge& a, const Edge& b) { sets_.join(get<3>(a), get<3>(b)); }

  /// Of the triangles that keep three corners once their points have slid.
  [[nodiscard]] std::vector<Edge> edges() const {
    std::vector<Edge> edges;
    for (Row i = 0; i < triangles_.size(); ++i) {
      const auto [a, b, c] = triangles_[i].points;
      const bool has_shrunk =
          a != b && b != c && c != a && (slid_[a] == slid_[b] || slid_[b] == slid_[c] || slid_[c] == slid_[a]);
      for (std::size_t k = 0; k < 3 && !has_shrunk; ++k) {
        const Row from = slid_[triangles_[i].points[k]];
        const Row to = slid_[triangles_[i].points[(k + 1) % 3]];
        edges.emplace_back(std::min(from, to), std::max(from, to), from < to, i);
      }
    }
    return edges;
  }

  /// A point that one mesh adds on a straight crease or border is, for the outlines, moved to an end of it.
  void slide_points_along_creases() {
    slid_.resize(vertices_.size());
    std::iota(slid_.begin(), slid_.end(), 0);
    if (std::ranges::count(is_extra_, true) == 0) return;
    std::unordered_map<Row, std::vector<Row>> creases;
    for_each_edge(edges(), [&](std::span<const Edge> uses) {
      const auto [low, high, rises, triangle] = uses.front();
      if (!is_extra_[low] && !is_extra_[high]) return;
      const std::array pair{&triangles_[triangle], &triangles_[get<3>(uses.back())]};
      if (uses.size() == 2 && is_flat(pair)) return join(uses[0], uses[1]);
      if (is_extra_[low]) creases[low].push_back(high);
      if (is_extra_[high]) creases[high].push_back(low);
    });
    std::erase_if(creases, [](const auto& each) { return each.second.size() != 2; });
    while (!creases.empty()) {
      const auto first = creases.extract(creases.begin());
      std::vector<Row> line{first.key()};
      std::array<Row, 2> ends{first.mapped()[0], first.mapped()[1]};
      for (Row& end : ends) {
        for (Row last = first.key(); const auto next = creases.extract(end);) {
          line.push_back(end);
          last = std::exchange(end, next.mapped()[next.mapped()[0] == last ? 1 : 0]);
        }
      }
      if (!std::ranges::all_of(line, [&](Row point) { return lies_between(point, ends); })) continue;
      for (const Row point : line) slid_[point] = ends[0];
    }
  }

  [[nodiscard]] bool lies_between(Row point, const std::array<Row, 2>& ends) const {
    const Point along = position(ends[1]) - position(ends[0]);
    const Point offset = position(point) - position(ends[0]);
    const double share = dot(offset, along) / dot(along, along);
    return share >= 0 && share <= 1 && is_near(position(point), offset - times(along, share), 1);
  }

  /// Each triangle under the number of its patch, sorted. An edge that both meshes have joins the triangles on one side
  /// of it, and an edge that only one has joins those on both.
  [[nodiscard]] std::vector<std::pair<Row, Row>> patches() {
    for_each_edge(edges(), [&](std::span<const Edge> uses) {
      std::array<bool, 2> in_mesh{};
      for (const Edge& use : uses) in_mesh[triangles_[get<3>(use)].face.side] = true;
      for (std::size_t i = 1; i < uses.size(); ++i) {
        if (!in_mesh[0] || !in_mesh[1] || get<2>(uses[i]) == get<2>(uses[i - 1])) join(uses[i], uses[i - 1]);
      }
    });
    std::vector<std::pair<Row, Row>> members(triangles_.size());
    for (Row i = 0; i < members.size(); ++i) members[i] = {sets_.root(i), i};
    tbb::parallel_sort(members.begin(), members.end());
    return members;
  }

  /// Inner edges cancel, as each is walked both ways, and the two outlines must cancel each other.
  [[nodiscard]] bool has_one_outline(Patch patch) const {
    std::uint64_t balance = 0;
    for (const MeshTriangle* triangle : patch) {
      for (std::size_t k = 0; k < 3; ++k) {
        const std::uint64_t from = slid_[triangle->points[k]];
        const std::uint64_t to = slid_[triangle->points[(k + 1) % 3]];
        const std::uint64_t edge = kernels::mix(from << 32 | to) - kernels::mix(to << 32 | from);
        balance += triangle->face.side == 0 ? edge : -edge;
      }
    }
    return balance == 0 && patch.front()->face.side != patch.back()->face.side;
  }

  bool has_one_look(Patch patch) {
    std::map<Row, At> corners;
    if (m_.vertex.size() > 3 && !extra_points_blend_in(patch)) return false;
    for (const MeshTriangle* triangle : patch) {
      if (!agree(m_.face, patch.front()->face, triangle->face)) return false;
      for (std::size_t k = 0; k < 3 && !m_.corner.empty(); ++k) {
        const At corner{triangle->face.side, static_cast<std::size_t>(triangle->corners[k])};
        if (!agree(m_.corner, corners.try_emplace(triangle->points[k], corner).first->second, corner)) return false;
      }
      if (models_[0]->groups.empty() || models_[1]->groups.empty()) continue;
      const std::size_t side = triangle->face.side;
      const std::uint32_t theirs = group_of(side == 0 ? patch.back()->face : patch.front()->face);
      if (renamed_[side].try_emplace(group_of(triangle->face), theirs).first->second != theirs) return false;
    }
    return true;
  }

  /// A point that only one mesh has could bring a colour of its own.
  [[nodiscard]] bool extra_points_blend_in(Patch patch) const {
    const Fields looks(m_.vertex.begin() + 3, m_.vertex.end());
    bool has_extra = false;
    bool is_plain = true;
    for (const MeshTriangle* triangle : patch) {
      for (const Row point : triangle->points) {
        has_extra = has_extra || is_extra_[point];
        is_plain = is_plain && agree(looks, vertices_[patch.front()->points[0]], vertices_[point]);
      }
    }
    return is_plain || !has_extra;
  }

  [[nodiscard]] std::uint32_t group_of(At face) const { return models_[face.side]->groups[face.row]; }

  [[nodiscard]] Point position(Row point) const {
    const auto axis = [&](std::size_t k) {
      return (m_.vertex[k].*kSides[vertices_[point].side])[vertices_[point].row];
    };
    return {axis(0), axis(1), axis(2)};
  }

  [[nodiscard]] Point normal_of(const MeshTriangle& triangle) const {
    const auto [a, b, c] = triangle.points;
    return ordito::normal_of({position(a), position(b), position(c)});
  }

  /// Whether going back by `times` the vector `step` stays within the tolerance.
  [[nodiscard]] bool is_near(const Point& p, const Point& step, double times) const {
    const auto holds = [&](std::size_t k, double x, double dx) {
      return m_.vertex[k].rule.excess(x, x - times * dx) <= 1;
    };
    return holds(0, p.x, step.x) && holds(1, p.y, step.y) && holds(2, p.z, step.z);
  }

  /// It must not fold over either: the area that faces backwards is nothing beside the rest.
  [[nodiscard]] bool is_flat(Patch patch) const {
    Point normal{};
    for (const MeshTriangle* triangle : patch) normal = normal + normal_of(*triangle);
    const double square = dot(normal, normal);
    const Point origin = position(patch.front()->points[0]);
    for (const MeshTriangle* triangle : patch) {
      if (!(square > 0 && dot(normal_of(*triangle), normal) >= -1e-6 * square)) return false;
      for (const Row point : triangle->points) {
        const Point p = position(point);
        if (!is_near(p, normal, dot(p - origin, normal) / square)) return false;
      }
    }
    return true;
  }

  const MeshFields& m_;
  std::array<const Model*, 2> models_;
  std::vector<At> vertices_;    ///< One for each point.
  std::vector<bool> is_extra_;  ///< For each point, whether only one mesh has it.
  std::vector<Row> slid_;       ///< For each point, the one that stands for it in outlines.
  std::vector<MeshTriangle> triangles_;
  Sets sets_;  ///< Of triangles.
  std::array<std::map<std::uint32_t, std::uint32_t>, 2> renamed_;
};

}  // namespace

std::optional<std::size_t> recut_triangles(const MeshFields& fields, const Model& a, const Model& b) {
  return Surfaces(fields, a, b).recut();
}

}  // namespace ordito::compare
