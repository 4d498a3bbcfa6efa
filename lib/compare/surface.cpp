#include "compare/surface.hpp"

#include <oneapi/tbb/parallel_sort.h>

#include <numeric>
#include <unordered_map>

#include "arith/random.hpp"
#include "arith/triangle.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::compare {
namespace {

using Point = kernels::Vec3<double>;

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

struct Triangle {
  At face;
  std::array<std::int32_t, 3> corners;  ///< Rows of its mesh's corners.
  std::array<Row, 3> points;
};

class Surfaces {
 public:
  Surfaces(const MeshFields& fields, const Model& a, const Model& b) : m_(fields), models_{&a, &b} {}

  std::optional<std::size_t> recut() {
    const std::array<std::vector<Row>, 2> points = number_points();
    for (const std::size_t side : {0, 1}) add_triangles(side, points[side]);
    if (!every_point_is_shared_or_used(points)) return std::nullopt;
    std::size_t count = 0;
    const std::vector<std::pair<Row, Row>> members = patches();
    std::vector<const Triangle*> patch;
    for (std::size_t i = 0; i < members.size(); ++i) {
      patch.push_back(&triangles_[members[i].second]);
      if (i + 1 < members.size() && members[i + 1].first == members[i].first) continue;
      const bool twins = patch.size() == 2;
      if (!has_one_outline(patch) || !has_one_look(patch) || (!twins && !is_flat(patch))) return std::nullopt;
      for (const Triangle* triangle : patch) count += !twins && triangle->face.side == 0 ? 1 : 0;
      patch.clear();
    }
    return count;
  }

 private:
  using Patch = std::span<const Triangle* const>;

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
    std::deque<std::vector<double>> columns;
    Fields fields = m_.vertex;
    for (Field& field : fields) {
      field.a = columns.emplace_back(gathered(field.a, distinct[0]));
      field.b = columns.emplace_back(gathered(field.b, distinct[1]));
    }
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
        Triangle& triangle = triangles_.emplace_back(Triangle{{side, face}, {}, {}});
        for (std::size_t k = 0; k < 3; ++k) {
          triangle.corners[k] = corners[next + k];
          triangle.points[k] = points[faces.corners[corners[next + k]]];
        }
      }
    }
  }

  [[nodiscard]] bool every_point_is_shared_or_used(const std::array<std::vector<Row>, 2>& points) const {
    std::vector<int> sides(vertices_.size());
    for (const int side : {0, 1}) {
      for (const Row point : points[side]) sides[point] |= 1 << side;
    }
    for (const Triangle& triangle : triangles_) {
      for (const Row point : triangle.points) sides[point] = 3;
    }
    return std::ranges::count(sides, 3) == std::ssize(sides);
  }

  /// Each triangle under the number of its patch, sorted. An edge that both meshes have joins the triangles on one side
  /// of it, and an edge that only one has joins those on both.
  [[nodiscard]] std::vector<std::pair<Row, Row>> patches() const {
    std::vector<Row> parent(triangles_.size());
    std::iota(parent.begin(), parent.end(), 0);
    const auto root = [&](Row i) {
      while (parent[i] != i) i = parent[i] = parent[parent[i]];
      return i;
    };
    std::vector<std::tuple<Row, Row, bool, Row>> edges;
    for (Row i = 0; i < triangles_.size(); ++i) {
      for (std::size_t k = 0; k < 3; ++k) {
        const Row from = triangles_[i].points[k];
        const Row to = triangles_[i].points[(k + 1) % 3];
        edges.emplace_back(std::min(from, to), std::max(from, to), from < to, i);
      }
    }
    tbb::parallel_sort(edges.begin(), edges.end());
    for (auto first = edges.begin(), end = first; first != edges.end(); first = end) {
      std::array<bool, 2> in_mesh{};
      for (; end != edges.end() && get<0>(*end) == get<0>(*first) && get<1>(*end) == get<1>(*first); ++end)
        in_mesh[triangles_[get<3>(*end)].face.side] = true;
      for (auto edge = first + 1; edge != end; ++edge) {
        if (!in_mesh[0] || !in_mesh[1] || get<2>(*edge) == get<2>(edge[-1]))
          parent[root(get<3>(*edge))] = root(get<3>(edge[-1]));
      }
    }
    std::vector<std::pair<Row, Row>> members(triangles_.size());
    for (Row i = 0; i < members.size(); ++i) members[i] = {root(i), i};
    tbb::parallel_sort(members.begin(), members.end());
    return members;
  }

  /// Inner edges cancel, as each is walked both ways, and the two outlines must cancel each other.
  static bool has_one_outline(Patch patch) {
    std::uint64_t balance = 0;
    for (const Triangle* triangle : patch) {
      for (std::size_t k = 0; k < 3; ++k) {
        const std::uint64_t from = triangle->points[k];
        const std::uint64_t to = triangle->points[(k + 1) % 3];
        const std::uint64_t edge = kernels::mix(from << 32 | to) - kernels::mix(to << 32 | from);
        balance += triangle->face.side == 0 ? edge : -edge;
      }
    }
    return balance == 0 && patch.front()->face.side != patch.back()->face.side;
  }

  bool has_one_look(Patch patch) {
    std::map<Row, At> corners;
    for (const Triangle* triangle : patch) {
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

  [[nodiscard]] std::uint32_t group_of(At face) const { return models_[face.side]->groups[face.row]; }

  [[nodiscard]] Point position(Row point) const {
    const auto axis = [&](std::size_t k) {
      return (m_.vertex[k].*kSides[vertices_[point].side])[vertices_[point].row];
    };
    return {axis(0), axis(1), axis(2)};
  }

  [[nodiscard]] Point normal_of(const Triangle& triangle) const {
    const Point first = position(triangle.points[0]);
    return cross(position(triangle.points[1]) - first, position(triangle.points[2]) - first);
  }

  /// It must not fold over either: the area that faces backwards is nothing beside the rest.
  [[nodiscard]] bool is_flat(Patch patch) const {
    Point normal{};
    for (const Triangle* triangle : patch) normal = normal - (Point{} - normal_of(*triangle));
    const double square = dot(normal, normal);
    const Point origin = position(patch.front()->points[0]);
    for (const Triangle* triangle : patch) {
      if (!(square > 0 && dot(normal_of(*triangle), normal) >= -1e-6 * square)) return false;
      for (const Row point : triangle->points) {
        const Point p = position(point);
        const double height = dot(p - origin, normal) / square;
        const std::array<std::pair<double, double>, 3> axes{{{p.x, normal.x}, {p.y, normal.y}, {p.z, normal.z}}};
        for (std::size_t k = 0; k < 3; ++k) {
          if (m_.vertex[k].rule.excess(axes[k].first, axes[k].first - height * axes[k].second) > 1) return false;
        }
      }
    }
    return true;
  }

  const MeshFields& m_;
  std::array<const Model*, 2> models_;
  std::vector<At> vertices_;  ///< One for each point.
  std::vector<Triangle> triangles_;
  std::array<std::map<std::uint32_t, std::uint32_t>, 2> renamed_;
};

}  // namespace

std::optional<std::size_t> recut_triangles(const MeshFields& fields, const Model& a, const Model& b) {
  return Surfaces(fields, a, b).recut();
}

}  // namespace ordito::compare
