#include "geometry/defects.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <optional>

#include "arith/random.hpp"
#include "arith/triangle.hpp"
#include "geometry/edges.hpp"
#include "geometry/sets.hpp"

namespace ordito {
namespace {

using Point = kernels::Vec3<double>;
using Axis = double Point::*;

/// Whether a triangle's shadow on the plane of two axes has exactly no area. The sum of the products is kept as terms
/// that do not overlap, in a type whose range no product of doubles leaves.
bool casts_no_shadow(const std::array<Point, 3>& corners, Axis u, Axis v) {
  std::vector<long double> terms;
  const auto add = [&](long double x) {
    for (long double& term : terms) {
      const long double sum = x + term;
      const long double part = sum - x;
      term = (x - (sum - part)) + (term - part);
      x = sum;
    }
    terms.push_back(x);
    std::erase(terms, 0.0L);
  };
  const auto add_product = [&](long double x, long double y) {
    add(x * y);
    add(std::fma(x, y, -(x * y)));
  };
  for (std::size_t k = 0; k < 3; ++k) {
    add_product(corners[k].*u, corners[(k + 1) % 3].*v);
    add_product(-(corners[k].*v), corners[(k + 1) % 3].*u);
  }
  return terms.empty();
}

bool has_no_area(const std::array<Point, 3>& corners) {
  constexpr std::array<std::pair<Axis, Axis>, 3> kPlanes{
      {{&Point::x, &Point::y}, {&Point::y, &Point::z}, {&Point::z, &Point::x}}};
  const Point e = corners[1] - corners[0];
  const Point f = corners[2] - corners[0];
  for (const auto& [u, v] : kPlanes) {
    const double left = e.*u * f.*v;
    const double right = e.*v * f.*u;
    if (std::abs(left - right) > 1e-15 * (std::abs(left) + std::abs(right)) + 1e-300) return false;
  }
  return std::ranges::all_of(kPlanes, [&](auto plane) { return casts_no_shadow(corners, plane.first, plane.second); });
}

template <class T>
class Inspector {
 public:
  Inspector(std::span<const T> vertices, std::span<const std::int32_t> faces, const Origins& origins, Marks* marks)
      : vertices_(vertices),
        origins_(origins),
        firsts_(firsts_at_positions(vertices)),
        faces_(renumbered(faces, firsts_)),
        degenerate_(faces.size() / 3),
        marks_(marks) {}

  Inspection run() {
    std::optional<Edges> edges;
    tbb::parallel_invoke([&] { edges.emplace(faces_, vertices_.size() / 3); },
                         [&] { find_degenerate(), judge_faces(), count_parts(), find_duplicate_polygons(); });
    edges->for_each([&](std::int32_t low, std::int32_t high, Edges::Uses uses) {
      judge_edge(low, high, uses);
      find_duplicates(low, high, uses);
    });
    found_.defects.inside_out = found_.defects.boundary_edges == 0 && is_negative_;
    return found_;
  }

 private:
  [[nodiscard]] Point point(std::size_t corner) const {
    return kernels::convert<double>(kernels::load_row(vertices_.data(), faces_[corner]));
  }

  void count_edge(std::uint64_t& count, const char* name, std::int32_t low, std::int32_t high) {
    ++count;
    if (marks_ != nullptr) marks_->edge(name, low, high);
  }

  void count_face(std::uint64_t& count, const char* name, const std::int32_t* corners) {
    ++count;
    if (marks_ != nullptr) marks_->face(name, corners);
  }

  [[nodiscard]] std::array<Point, 3> corners_of(std::size_t face) const {
    return {point(3 * face), point(3 * face + 1), point(3 * face + 2)};
  }

  [[nodiscard]] bool is_flat(std::size_t face) const {
    return repeats_a_corner(&faces_[3 * face]) || has_no_area(corners_of(face));
  }

  [[nodiscard]] bool are_of_one_polygon(std::size_t a, std::size_t b) const {
    return std::max(a, b) < origins_.polygons.size() && origins_.polygons[a] == origins_.polygons[b];
  }

  [[nodiscard]] std::size_t end_of_polygon(std::size_t face) const {
    while (are_of_one_polygon(face, face + 1)) ++face;
    return face + 1;
  }

  /// A polygon with a corner on a straight side, or a side of no length, may be split into a triangle without area.
  /// That is no defect.
  void find_degenerate() {
    for (std::size_t first = 0, end = 0; first < degenerate_.size(); first = end) {
      end = end_of_polygon(first);
      bool has_area = false;
      for (std::size_t face = first; !has_area && face < end; ++face) has_area = !is_flat(face);
      for (std::size_t face = first; face < end; ++face) degenerate_[face] = !has_area;
    }
  }

  [[nodiscard]] std::vector<std::int32_t> corners_of_polygon(std::size_t first) const {
    std::vector<std::int32_t> corners(&faces_[3 * first], faces_.data() + 3 * end_of_polygon(first));
    std::ranges::sort(corners);
    corners.erase(std::unique(corners.begin(), corners.end()), corners.end());
    return corners;
  }

  /// Two with the same corners may be split in two ways.
  void find_duplicate_polygons() {
    std::vector<std::pair<std::uint64_t, std::size_t>> digests;
    for (std::size_t first = 0; first < origins_.polygons.size(); first = end_of_polygon(first)) {
      if (!are_of_one_polygon(first, first + 1)) continue;
      std::uint64_t digest = 0;
      for (const std::uint64_t corner : corners_of_polygon(first)) digest = kernels::mix(digest + corner + 1);
      digests.emplace_back(digest, first);
    }
    std::ranges::sort(digests);
    for (std::size_t i = 1; i < digests.size(); ++i) {
      const auto [digest, first] = digests[i];
      if (digest != digests[i - 1].first || corners_of_polygon(first) != corners_of_polygon(digests[i - 1].second))
        continue;
      for (std::size_t face = first, end = end_of_polygon(first); face < end; ++face)
        count_face(found_.defects.duplicate_faces, "duplicate faces", &faces_[3 * face]);
    }
  }

  [[nodiscard]] bool is_split_off(std::size_t face) const {
    return are_of_one_polygon(face, face + 1) || are_of_one_polygon(face, face - 1);
  }

  void judge_faces() {
    std::vector<std::array<std::int32_t, 3>> without_edges;
    long double volume = 0;
    long double magnitude = 0;
    for (std::size_t i = 0; i < faces_.size(); i += 3) {
      if (degenerate_[i / 3]) {
        count_face(found_.defects.degenerate_faces, "degenerate faces", &faces_[i]);
        if (repeats_a_corner(&faces_[i]) && !is_split_off(i / 3))
          std::ranges::sort(without_edges.emplace_back(std::array{faces_[i], faces_[i + 1], faces_[i + 2]}));
        continue;
      }
      const std::array corners = corners_of(i / 3);
      const Point normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
      const Point arm = corners[0] - point(0);
      volume += dot(arm, normal);
      magnitude += std::abs(arm.x * normal.x) + std::abs(arm.y * normal.y) + std::abs(arm.z * normal.z);
    }
    is_negative_ = volume < -1e-15 * magnitude;  // A sheet with two sides has no volume, whatever the rounding.
    std::ranges::sort(without_edges);
    for (std::size_t i = 1; i < without_edges.size(); ++i) {
      if (without_edges[i] == without_edges[i - 1])
        count_face(found_.defects.duplicate_faces, "duplicate faces", without_edges[i].data());
    }
  }

  void count_parts() {
    enum Use : std::uint8_t { kNone, kAny, kWithArea };
    std::vector<std::uint8_t> uses(vertices_.size() / 3, kNone);
    Sets parts(uses.size());
    for (std::size_t i = 0; i < faces_.size(); ++i) {
      uses[faces_[i]] |= degenerate_[i / 3] ? kAny : kWithArea;
      if (!degenerate_[i / 3] && i % 3 != 0) parts.join(faces_[i - 1], faces_[i]);
    }
    for (const std::int32_t corner : origins_.cell_corners) uses[firsts_[corner]] |= kAny;
    for (std::uint32_t vertex = 0; vertex < firsts_.size(); ++vertex) {
      const auto number = static_cast<std::int32_t>(vertex);
      if (firsts_[vertex] != number) continue;
      if (uses[vertex] == kNone) count_edge(found_.defects.unused_vertices, "unused vertices", number, number);
      if (uses[vertex] >= kWithArea && parts.root(vertex) == vertex) ++found_.defects.parts;
    }
  }

  void judge_edge(std::int32_t low, std::int32_t high, Edges::Uses uses) {
    std::array<std::size_t, 2> all{};
    std::array<std::size_t, 2> with_area{};
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Edges::Use use = uses[i];
      if (i + 1 < uses.size() && is_diagonal(use, uses[i + 1], origins_.polygons)) {
        ++i;
        continue;
      }
      const std::size_t way = use.is_backwards() ? 1 : 0;
      ++all[way];
      with_area[way] += degenerate_[use.face()] ? 0 : 1;
    }
    if (all[0] != all[1]) ++(uses.size() % 2 != 0 ? found_.faults.open : found_.faults.inconsistent);
    const std::size_t count = with_area[0] + with_area[1];
    Defects& defects = found_.defects;
    if (count == 1) count_edge(defects.boundary_edges, "boundary edges", low, high);
    if (count == 2 && with_area[0] != 1) count_edge(defects.flipped_edges, "flipped edges", low, high);
    if (count > 2) count_edge(defects.non_manifold_edges, "non-manifold edges", low, high);
  }

  /// A face is looked for on the edge between its two lower corners. A polygon's triangle is only an original here.
  void find_duplicates(std::int32_t low, std::int32_t high, Edges::Uses uses) {
    tips_.clear();
    for (const Edges::Use use : uses) {
      const std::int32_t* corners = &faces_[std::size_t{3} * use.face()];
      if (const std::int32_t tip = std::max({corners[0], corners[1], corners[2]}); tip > high)
        tips_.emplace_back(tip, !is_split_off(use.face()));
    }
    if (tips_.size() > 1) std::ranges::sort(tips_);
    for (std::size_t i = 1; i < tips_.size(); ++i) {
      if (const auto [tip, is_whole] = tips_[i]; is_whole && tip == tips_[i - 1].first)
        count_face(found_.defects.duplicate_faces, "duplicate faces", std::array{low, high, tip}.data());
    }
  }

  std::span<const T> vertices_;
  const Origins& origins_;
  std::vector<std::int32_t> firsts_;
  std::vector<std::int32_t> faces_;
  std::vector<bool> degenerate_;
  Marks* marks_;
  std::vector<std::pair<std::int32_t, bool>> tips_;
  bool is_negative_ = false;
  Inspection found_;
};

}  // namespace

template <class T>
Inspection inspect(std::span<const T> vertices, std::span<const std::int32_t> faces, const Origins& origins,
                   Marks* marks) {
  return Inspector<T>(vertices, faces, origins, marks).run();
}

template Inspection inspect(std::span<const float>, std::span<const std::int32_t>, const Origins&, Marks*);
template Inspection inspect(std::span<const double>, std::span<const std::int32_t>, const Origins&, Marks*);

}  // namespace ordito
