#include "geometry/defects.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "arith/random.hpp"
#include "geometry/crossings.hpp"
#include "geometry/edges.hpp"
#include "geometry/seams.hpp"
#include "geometry/sets.hpp"

namespace ordito {
namespace {

/// A polygon with a corner on a straight side may have been split into a triangle whose area is nothing, or only
/// rounding. That would touch the neighbours on that side, or lie at any angle to them. So it swaps its diagonal with
/// the next triangle. Flat are those with a corner that bends by at most `bend`. Gives whether none of them is left.
bool unflatten(std::span<const Point> points, std::span<std::int32_t> corners, double bend) {
  const auto normal = [&](std::size_t a, std::size_t b, std::size_t c) {
    return normal_of({points[a], points[b], points[c]});
  };
  std::map<Link, std::pair<std::size_t, std::int32_t>> waiting;  // By its long side, a flat one and its middle corner.
  std::vector<std::size_t> sound;
  for (std::size_t face = 0; face < corners.size() / 3; ++face) {
    bool is_sound = !repeats_a_corner(&corners[3 * face]);
    for (std::size_t k = 0; k < 3 && is_sound; ++k) {
      const auto at = [&](std::size_t ahead) { return corners[3 * face + (k + ahead) % 3]; };
      const double straight = -dot(points[at(1)] - points[at(0)], points[at(2)] - points[at(0)]);
      is_sound = straight <= 0 || length(normal(at(0), at(1), at(2))) > bend * straight;
      if (!is_sound) waiting[{std::min(at(1), at(2)), std::max(at(1), at(2))}] = {face, at(0)};
    }
    if (is_sound) sound.push_back(face);
  }
  while (!sound.empty() && !waiting.empty()) {
    const std::size_t face = sound.back();
    sound.pop_back();
    for (std::size_t k = 0; k < 3; ++k) {
      std::int32_t& from = corners[3 * face + k];
      const std::int32_t to = corners[3 * face + (k + 1) % 3];
      const auto found = waiting.find({std::min(from, to), std::max(from, to)});
      if (found == waiting.end()) continue;
      const auto [flat, middle] = found->second;
      const std::int32_t tip = corners[3 * face + (k + 2) % 3];
      if (!(dot(normal(from, middle, tip), normal(middle, to, tip)) > 0)) continue;
      waiting.erase(found);
      std::ranges::copy(std::array{from, middle, tip}, &corners[3 * flat]);
      from = middle;
      sound.insert(sound.end(), {face, flat});
      break;
    }
  }
  return waiting.empty();
}

/// Six times that of the cones from one point to some faces.
struct Volume {
  long double sum = 0;
  long double magnitude = 0;

  void add(const Point& arm, const Point& normal) {
    sum += dot(arm, normal);
    magnitude += std::abs(arm.x * normal.x) + std::abs(arm.y * normal.y) + std::abs(arm.z * normal.z);
  }
  /// A sheet with two sides has no volume, whatever the rounding.
  [[nodiscard]] int sign() const { return sum > 1e-15 * magnitude ? 1 : sum < -1e-15 * magnitude ? -1 : 0; }
};

class Inspector {
 public:
  template <class T>
  Inspector(std::span<const T> vertices, std::span<const std::int32_t> faces, const Origins& origins, Marks* marks)
      : points_(vertices.size() / 3),
        step_(std::numeric_limits<T>::epsilon()),
        origins_(origins),
        firsts_(firsts_at_positions(vertices)),
        faces_(renumbered(faces, firsts_)),
        is_flat_(faces.size() / 3),
        degenerate_(faces.size() / 3),
        fans_(faces.size()),
        shells_(faces.size() / 3),
        marks_(marks) {
    for (std::size_t i = 0; i < points_.size(); ++i)
      points_[i] = {vertices[3 * i], vertices[3 * i + 1], vertices[3 * i + 2]};
  }

  Inspection run() {
    find_degenerate();
    std::optional<crossings::Tree> tree;
    std::vector<std::uint8_t> crosses;
    tbb::parallel_invoke(
        [&] {
          crosses = tree.emplace(crossings::Faces{points_, faces_, origins_.polygons}, is_flat_).find_crossing();
        },
        [&] { judge_faces(), count_parts(), find_duplicate_polygons(), judge_edges(); });
    for (std::size_t first = 0, end = 0; first < crosses.size(); first = end) {
      end = end_of_polygon(first);
      if (std::accumulate(&crosses[first], crosses.data() + end, 0) == 0) continue;
      for (std::size_t face = first; face < end; ++face)
        count_face(shape_.intersecting_faces, "faces that cross", &faces_[3 * face]);
    }
    if (tree) judge_shells(*tree);
    found_.defects.inside_out = boundary_.empty() && is_negative_;
    found_.defects.shape = shape_;
    return found_;
  }

 private:
  [[nodiscard]] Point point(std::size_t corner) const { return points_[faces_[corner]]; }

  void count_edge(std::uint64_t& count, const char* name, std::int32_t low, std::int32_t high) {
    ++count;
    if (marks_ != nullptr) marks_->edge(name, low, high);
  }

  void count_face(std::uint64_t& count, const char* name, const std::int32_t* corners) {
    ++count;
    if (marks_ != nullptr) marks_->face(name, corners);
  }

  [[nodiscard]] Triangle corners_of(std::size_t face) const {
    return {point(3 * face), point(3 * face + 1), point(3 * face + 2)};
  }

  [[nodiscard]] bool are_of_one_polygon(std::size_t a, std::size_t b) const {
    return std::max(a, b) < origins_.polygons.size() && origins_.polygons[a] == origins_.polygons[b];
  }

  [[nodiscard]] std::size_t end_of_polygon(std::size_t face) const {
    while (are_of_one_polygon(face, face + 1)) ++face;
    return face + 1;
  }

  /// A polygon is degenerate only if all its triangles are flat.
  void find_degenerate() {
    for (std::size_t first = 0, end = 0; first < degenerate_.size(); first = end) {
      end = end_of_polygon(first);
      // A thin triangle that cannot swap may still serve a flatter one.
      for (const double bend : {1e-2, 1e-5, 1e-12}) {
        if (end == first + 1 || unflatten(points_, {&faces_[3 * first], 3 * (end - first)}, bend)) break;
      }
      for (std::size_t face = first; face < end; ++face)
        is_flat_[face] = repeats_a_corner(&faces_[3 * face]) || exact::shadow_of(corners_of(face)).turn == 0 ? 1 : 0;
      const bool is_degenerate = std::ranges::count(std::span(&is_flat_[first], end - first), 0) == 0;
      for (std::size_t face = first; face < end; ++face) degenerate_[face] = is_degenerate;
    }
  }

  [[nodiscard]] std::vector<std::int32_t> corners_of_polygon(std::size_t first) const {
    std::vector<std::int32_t> corners(&faces_[3 * first], faces_.data() + 3 * end_of_polygon(first));
    std::ranges::sort(corners);
    corners.erase(std::unique(corners.begin(), corners.end()), corners.end());
    return corners;
  }

  /// The first polygon that has the corners of this face's.
  [[nodiscard]] std::uint32_t original_of(std::size_t face) const {
    const auto found = originals_.find(origins_.polygons[face]);
    return found == originals_.end() ? origins_.polygons[face] : found->second;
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
      originals_[origins_.polygons[first]] = original_of(digests[i - 1].second);
      for (std::size_t face = first, end = end_of_polygon(first); face < end; ++face)
        count_face(found_.defects.duplicate_faces, "duplicate faces", &faces_[3 * face]);
    }
  }

  [[nodiscard]] bool is_split_off(std::size_t face) const {
    return are_of_one_polygon(face, face + 1) || are_of_one_polygon(face, face - 1);
  }

  void note_if_sliver(std::size_t face, const Triangle& c, double twice_area) {
    constexpr double kThin = 1e-3;
    constexpr std::size_t kMostNumbers = 100;
    if (const Point side = longest_side(c); twice_area >= kThin * dot(side, side)) return;
    count_face(shape_.sliver_faces, "slivers", &faces_[3 * face]);
    if (shape_.first_slivers.size() < kMostNumbers)
      shape_.first_slivers.push_back(origins_.polygons.empty() ? face : origins_.polygons[face]);
  }

  void judge_faces() {
    std::vector<std::array<std::int32_t, 3>> without_edges;
    Volume volume;
    for (std::size_t i = 0; i < faces_.size(); i += 3) {
      if (degenerate_[i / 3]) {
        count_face(found_.defects.degenerate_faces, "degenerate faces", &faces_[i]);
        if (repeats_a_corner(&faces_[i]) && !is_split_off(i / 3))
          std::ranges::sort(without_edges.emplace_back(std::array{faces_[i], faces_[i + 1], faces_[i + 2]}));
        continue;
      }
      const Triangle corners = corners_of(i / 3);
      const Point normal = normal_of(corners);
      if (!is_split_off(i / 3)) note_if_sliver(i / 3, corners, length(normal));
      volume.add(corners[0] - point(0), normal);
    }
    is_negative_ = volume.sign() < 0;
    std::ranges::sort(without_edges);
    for (std::size_t i = 1; i < without_edges.size(); ++i) {
      if (without_edges[i] == without_edges[i - 1])
        count_face(found_.defects.duplicate_faces, "duplicate faces", without_edges[i].data());
    }
  }

  void count_parts() {
    enum Use : std::uint8_t { kNone, kAny, kWithArea };
    std::vector<std::uint8_t> uses(points_.size(), kNone);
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

  void judge_edges() {
    constexpr double kFewSteps = 4;
    Edges(faces_, points_.size()).for_each([&](std::int32_t low, std::int32_t high, Edges::Uses uses) {
      judge_edge(low, high, uses);
      find_duplicates(low, high, uses);
    });
    std::vector<std::uint32_t> fans(points_.size());
    double farthest = 0;
    for (std::uint32_t corner = 0; corner < faces_.size(); ++corner) {
      if (fans_.root(corner) != corner || repeats_a_corner(&faces_[corner - corner % 3])) continue;
      const std::int32_t vertex = faces_[corner];
      if (++fans[vertex] == 2) count_edge(shape_.pinched_vertices, "pinched vertices", vertex, vertex);
      farthest = std::max({farthest, std::abs(point(corner).x), std::abs(point(corner).y), std::abs(point(corner).z)});
    }
    for (const auto& [low, high] : find_seams(points_, boundary_, kFewSteps * step_ * farthest))
      count_edge(shape_.seam_edges, "seams", low, high);
  }

  [[nodiscard]] std::uint32_t corner_of(Edges::Use use, std::int32_t vertex) const {
    const std::uint32_t first = 3 * use.face();
    return first + (faces_[first] == vertex ? 0 : faces_[first + 1] == vertex ? 1 : 2);
  }

  /// Whether the faces on an edge all lie on each other, as those of a sheet with two sides do at its rim.
  [[nodiscard]] bool are_one_sheet(std::int32_t low, std::int32_t high) const {
    const auto from_edge = [&](Edges::Use use) {
      const std::int32_t* corners = &faces_[std::size_t{3} * use.face()];
      return Triangle{points_[low], points_[high], points_[corners[0] ^ corners[1] ^ corners[2] ^ low ^ high]};
    };
    return std::ranges::none_of(sides_, [&](Edges::Use use) { return is_flat_[use.face()] != 0; }) &&
           std::all_of(sides_.begin() + 1, sides_.end(), [&](Edges::Use use) {
             return (!originals_.empty() && original_of(use.face()) == original_of(sides_[0].face())) ||
                    exact::meet(from_edge(sides_[0]), from_edge(use), 2);
           });
  }

  void judge_edge(std::int32_t low, std::int32_t high, Edges::Uses uses) {
    sides_.clear();
    for (std::size_t i = 0; i < uses.size(); ++i) {
      for (const std::int32_t end : {low, high}) fans_.join(corner_of(uses[0], end), corner_of(uses[i], end));
      if (i > 0 && !sides_.empty() && sides_.back().bits == uses[i - 1].bits &&
          is_diagonal(uses[i - 1], uses[i], origins_.polygons)) {
        shells_.join(uses[i - 1].face(), uses[i].face());
        sides_.pop_back();
      } else {
        sides_.push_back(uses[i]);
      }
    }
    if (sides_.empty()) return;
    const auto backwards = static_cast<std::size_t>(std::ranges::count_if(sides_, &Edges::Use::is_backwards));
    const bool is_balanced = 2 * backwards == sides_.size();
    if (!is_balanced) ++(sides_.size() % 2 != 0 ? found_.faults.open : found_.faults.inconsistent);
    Defects& defects = found_.defects;
    if (sides_.size() == 1 || are_one_sheet(low, high)) {
      count_edge(defects.boundary_edges, "boundary edges", low, high);
      boundary_.push_back({low, high});
    }
    if (sides_.size() == 2 && !is_balanced) count_edge(defects.flipped_edges, "flipped edges", low, high);
    if (sides_.size() > 2) count_edge(defects.non_manifold_edges, "non-manifold edges", low, high);
    if (sides_.size() == 2 && is_balanced) return shells_.join(sides_[0].face(), sides_[1].face());
    for (const Edges::Use use : sides_) loose_ends_.emplace_back(low, use);
  }

  /// A shell hangs together by edges that have two faces. It is closed if its other edges pair up as well.
  void judge_shells(const crossings::Tree& tree) {
    struct Shell {
      Volume volume;
      double largest = 0;
      Point centre{};  ///< Of its largest face.
      Point normal{};
      bool is_closed = true;
      const char* fault = nullptr;
    };
    std::vector<std::uint32_t> labels(is_flat_.size());
    std::vector<Shell> shells;
    for (std::uint32_t face = 0; face < labels.size(); ++face) {
      const std::uint32_t first = shells_.root(face);
      labels[face] = first == face ? static_cast<std::uint32_t>(shells.size()) : labels[first];
      Shell& shell = first == face ? shells.emplace_back() : shells[labels[face]];
      const auto [a, b, c] = corners_of(face);
      const Point normal = normal_of({a, b, c});
      shell.volume.add(a - point(3 * std::size_t{first}), normal);
      if (length(normal) <= shell.largest) continue;
      shell.largest = length(normal);
      shell.centre = {(a.x + b.x + c.x) / 3, (a.y + b.y + c.y) / 3, (a.z + b.z + c.z) / 3};
      shell.normal = normal;
    }
    const auto edge_of = [&](const auto& end) {
      return std::tuple(end.first, end.second.high(), labels[end.second.face()]);
    };
    std::ranges::sort(loose_ends_, {}, edge_of);
    for (auto end = loose_ends_.begin(); end != loose_ends_.end();) {
      const auto edge = edge_of(*end);
      int balance = 0;
      for (; end != loose_ends_.end() && edge_of(*end) == edge; ++end) balance += end->second.is_backwards() ? 1 : -1;
      shells[std::get<2>(edge)].is_closed &= balance == 0;
    }
    for (std::uint32_t label = 0; label < shells.size(); ++label) {
      Shell& shell = shells[label];
      if (!shell.is_closed || shell.volume.sign() == 0) continue;
      const bool is_inward = shell.volume.sign() < 0;
      // A little way in, since the face may lie on another part.
      const double depth = (is_inward ? -1e-6 : 1e-6) / std::sqrt(shell.largest);
      const Point within = shell.centre - times(shell.normal, depth);
      if ((tree.winding(within, labels, label) > 0) == is_inward) continue;
      shell.fault = is_inward ? "inward parts" : "nested parts";
      ++(is_inward ? shape_.inward_parts : shape_.nested_parts);
    }
    for (std::size_t face = 0; marks_ != nullptr && face < labels.size(); ++face) {
      if (const char* fault = shells[labels[face]].fault) marks_->face(fault, &faces_[3 * face]);
    }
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

  std::vector<Point> points_;
  double step_;  ///< Of the stored type, at 1.
  const Origins& origins_;
  std::vector<std::int32_t> firsts_;
  std::vector<std::int32_t> faces_;
  std::vector<std::uint8_t> is_flat_;
  std::vector<bool> degenerate_;
  std::map<std::uint32_t, std::uint32_t> originals_;  ///< Of duplicate polygons.
  Sets fans_;                                         ///< Of corners.
  Sets shells_;
  Marks* marks_;
  std::vector<std::pair<std::int32_t, bool>> tips_;
  std::vector<Edges::Use> sides_;  ///< Of the edge that is being judged, without diagonals.
  std::vector<Link> boundary_;
  std::vector<std::pair<std::int32_t, Edges::Use>>
      loose_ends_;  ///< The sides that join no shells, by their lower ends.
  bool is_negative_ = false;
  ShapeDefects shape_;
  Inspection found_;
};

}  // namespace

template <class T>
Inspection inspect(std::span<const T> vertices, std::span<const std::int32_t> faces, const Origins& origins,
                   Marks* marks) {
  return Inspector(vertices, faces, origins, marks).run();
}

template Inspection inspect(std::span<const float>, std::span<const std::int32_t>, const Origins&, Marks*);
template Inspection inspect(std::span<const double>, std::span<const std::int32_t>, const Origins&, Marks*);

}  // namespace ordito
