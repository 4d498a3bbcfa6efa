#include "compare/mesh/match_faces.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "arith/random.hpp"
#include "compare/match/key_tree.hpp"

namespace ordito::compare {
namespace {

/// The corners at each vertex.
class Incidence {
 public:
  void build(const Polygons& faces, std::size_t vertices) {
    starts_.assign(vertices + 2, 0);
    for (const std::size_t vertex : faces.corners) ++starts_[vertex + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    corners_.resize(faces.corners.size());
    for (Row corner = 0; corner < corners_.size(); ++corner) corners_[starts_[faces.corners[corner] + 1]++] = corner;
    for (Row face = 0; !faces.all_triangles() && face < faces.size(); ++face)
      faces_.resize(faces.start(face + 1), face);
  }

  [[nodiscard]] std::span<const Row> at(Row vertex) const {
    return {corners_.data() + starts_[vertex], starts_[vertex + 1] - starts_[vertex]};
  }
  [[nodiscard]] Row face_of(Row corner) const { return faces_.empty() ? corner / 3 : faces_[corner]; }

 private:
  std::vector<Row> starts_;
  std::vector<Row> corners_;
  std::vector<Row> faces_;
};

/// For each face, a hash of how the faces a few steps around it are connected (Weisfeiler and Leman's refinement).
std::vector<std::uint32_t> shapes_of(const Polygons& faces, std::size_t vertices) {
  constexpr int kSteps = 4;
  std::vector<std::uint32_t> shapes(faces.size(), 1);
  for (int step = 0; step < kSteps; ++step) {
    std::vector<std::uint32_t> around(vertices);
    for (std::size_t face = 0; face < faces.size(); ++face) {
      for (const std::int32_t vertex : faces[face]) around[vertex] += shapes[face];
    }
    for (std::size_t face = 0; face < faces.size(); ++face) {
      std::uint64_t sum = 0;
      for (const std::int32_t vertex : faces[face]) sum += kernels::mix(around[vertex]);
      shapes[face] = static_cast<std::uint32_t>(kernels::mix(sum));
    }
  }
  return shapes;
}

/// Places in `faces`. A face of a rare shape has few rivals. Without shapes they stay in order.
std::vector<Row> rarest_first(std::span<const Row> faces, std::span<const std::uint32_t> shapes) {
  std::vector<Row> order(faces.size());
  std::iota(order.begin(), order.end(), 0);
  if (shapes.empty()) return order;
  std::vector<Row> counts(std::bit_ceil(4 * faces.size() + 1));
  const auto count_of = [&](Row place) -> Row& { return counts[shapes[faces[place]] & (counts.size() - 1)]; };
  for (const Row place : order) ++count_of(place);
  std::vector<Row> rarity(faces.size());
  for (const Row place : order) rarity[place] = count_of(place);
  std::ranges::stable_sort(order, {}, [&](Row place) { return rarity[place]; });
  return order;
}

struct Candidate {
  double cost;
  Row face;
  Row turn;
};

class FaceMatcher {
 public:
  explicit FaceMatcher(const MeshFields& fields)
      : m_(fields),
        result_{{m_.vertices_a, m_.vertices_b},
                {m_.faces_a.size(), m_.faces_b.size()},
                std::vector<Row>(m_.faces_a.size())},
        known_(m_.faces_a.size()),
        undo_budget_(4 * m_.faces_a.size() + 100'000) {
    tbb::parallel_invoke([&] { around_a_.build(m_.faces_a, m_.vertices_a); },
                         [&] { around_b_.build(m_.faces_b, m_.vertices_b); });
  }

  MeshPairing match() {
    if (m_.faces_a.size() > 0 && m_.faces_b.size() > 0) {
      seed_by_scanning();
      sweep(Sweep::sure);
      if (met_crowd_) sweep(Sweep::alike);
      sweep(Sweep::best);
      if (m_.may_exceed_tolerance && m_.faces_a.size() == m_.faces_b.size()) sweep(Sweep::beyond_tolerance);
    }
    return std::move(result_);
  }

 private:
  enum class Sweep {
    sure,              ///< A seed with rivals counts only if its whole part then pairs up.
    alike,             ///< The same, for seeds in a crowd. Their partners must be connected alike.
    best,              ///< The nearest seed counts.
    beyond_tolerance,  ///< Any distance is allowed, but only whole parts count.
  };

  static constexpr std::size_t kSeedRivals = 12;
  static constexpr std::size_t kHubValence = 64;
  static constexpr double kImpossible = HUGE_VAL;
  static constexpr double kAnyCost = 1e305;

  [[nodiscard]] bool is_done() const { return paired_faces_.size() == std::min(m_.faces_a.size(), m_.faces_b.size()); }

  // ---- One face

  /// How far the two faces are from agreeing, or kImpossible if they contradict the pairing so far.
  double cost(Row a, Row b, Row turn) {
    const auto corners_a = m_.faces_a[a];
    const auto corners_b = m_.faces_b[b];
    if (corners_a.size() != corners_b.size()) return kImpossible;
    Pairing& vertices = result_.vertices;
    bool possible = true;
    tried_.clear();
    for (std::size_t k = 0, j = turn; k < corners_a.size(); ++k, j = j + 1 == corners_b.size() ? 0 : j + 1) {
      const auto u = static_cast<Row>(corners_a[k]);
      const auto v = static_cast<Row>(corners_b[j]);
      if (vertices.in_b[u] == v) continue;
      possible = vertices.in_b[u] == kNoRow && vertices.in_a[v] == kNoRow;
      if (!possible) break;
      vertices.pair(tried_.emplace_back(u), v);
    }
    double worst = possible ? row_excess(m_.face, a, b) : 0;
    for (const Row u : tried_) {
      const Row v = std::exchange(vertices.in_b[u], kNoRow);
      vertices.in_a[v] = kNoRow;
      if (possible) worst = std::max(worst, row_excess(m_.vertex, u, v));
    }
    for (std::size_t k = 0; possible && !m_.corner.empty() && k < corners_a.size(); ++k) {
      worst = std::max(
          worst, row_excess(m_.corner, m_.faces_a.start(a) + k, m_.faces_b.start(b) + (k + turn) % corners_b.size()));
    }
    if (!possible) return kImpossible;
    return std::min(worst, kAnyCost);
  }

  /// Pairs two faces, and queues the faces around their new vertices. False if some vertex's valence differs.
  bool pair(Row a, const Candidate& partner) {
    result_.faces.pair(paired_faces_.emplace_back(a), partner.face);
    result_.turns[a] = partner.turn;
    const auto corners_b = m_.faces_b[partner.face];
    bool flawless = true;
    for (std::size_t j = partner.turn; const Row u : m_.faces_a[a]) {
      const auto v = static_cast<Row>(corners_b[j]);
      j = j + 1 == corners_b.size() ? 0 : j + 1;
      if (result_.vertices.in_b[u] != kNoRow) continue;
      result_.vertices.pair(paired_vertices_.emplace_back(u), v);
      flawless = flawless && around_a_.at(u).size() == around_b_.at(v).size();
      for (const Row corner : around_a_.at(u)) {
        const Row face = around_a_.face_of(corner);
        if (++known_[face] <= 3 && face != a) queue(face);
      }
    }
    return flawless;
  }

  void queue(Row face) { (known_[face] == 1 ? by_vertex_ : by_edge_).push_back(face); }

  /// The best partner among the faces at the partner of one of the face's vertices; none if all of those are hubs.
  std::optional<Candidate> neighbouring_partner(Row a) {
    const auto corners = m_.faces_a[a];
    std::span<const Row> around;
    std::size_t anchor = 0;
    for (std::size_t k = 0; k < corners.size(); ++k) {
      const Row v = result_.vertices.in_b[corners[k]];
      if (v != kNoRow && (around.empty() || around_b_.at(v).size() < around.size())) {
        around = around_b_.at(v);
        anchor = k;
      }
    }
    if (around.size() > kHubValence) return std::nullopt;
    Candidate best{kImpossible, kNoRow, 0};
    for (const Row corner : around) {
      const Row b = around_b_.face_of(corner);
      if (result_.faces.in_a[b] != kNoRow) continue;
      const auto turn = static_cast<Row>((corner - m_.faces_b.start(b) + corners.size() - anchor) % corners.size());
      if (const double size = cost(a, b, turn); size < best.cost) best = {size, b, turn};
    }
    return best;
  }

  // ---- One connected part

  /// Pairs the queued faces and those that they lead to. Faces with a paired edge go first, having the least choice.
  /// If `whole`, gives up at the first sign that the part will not pair up.
  bool spread(double limit, bool whole) {
    while (!by_edge_.empty() || !by_vertex_.empty()) {
      std::vector<Row>& queue = by_edge_.empty() ? by_vertex_ : by_edge_;
      const Row a = queue.back();
      queue.pop_back();
      if (result_.faces.in_b[a] != kNoRow) continue;
      const std::optional<Candidate> partner = neighbouring_partner(a);
      if (partner && !(partner->cost <= limit && pair(a, *partner)) && whole) return false;
    }
    return true;
  }

  /// Runs `start` and spreads from it, and undoes both unless the whole part pairs up.
  template <class Start>
  bool try_whole(double limit, const Start& start) {
    if (undo_budget_ == 0) return false;
    const std::size_t faces = paired_faces_.size();
    const std::size_t vertices = paired_vertices_.size();
    if (start() && spread(limit, true)) return true;
    undo_budget_ -= std::min(undo_budget_, paired_faces_.size() - faces);
    by_edge_.clear();
    by_vertex_.clear();
    for (; paired_faces_.size() > faces; paired_faces_.pop_back()) {
      result_.faces.in_a[std::exchange(result_.faces.in_b[paired_faces_.back()], kNoRow)] = kNoRow;
    }
    for (; paired_vertices_.size() > vertices; paired_vertices_.pop_back()) {
      const Row u = paired_vertices_.back();
      result_.vertices.in_a[std::exchange(result_.vertices.in_b[u], kNoRow)] = kNoRow;
      for (const Row corner : around_a_.at(u)) --known_[around_a_.face_of(corner)];
    }
    return false;
  }

  /// The ways to pair a face with any of `faces`, cheapest first.
  std::vector<Candidate> candidates(Row a, std::span<const Row> faces, double limit) {
    std::vector<Candidate> found;
    const auto first = static_cast<Row>(m_.faces_a[a][0]);
    for (const Row b : faces) {
      // Only the corners nearest to the first one are tried as its partner: a polygon may have very many.
      turns_.clear();
      for (Row turn = 0; const Row v : m_.faces_b[b]) {
        const double size = std::min(row_excess(m_.vertex, first, v), kAnyCost);
        if (size <= limit) turns_.emplace_back(size, turn);
        ++turn;
      }
      std::sort(turns_.begin(), turns_.end());
      for (const auto& [ignored, turn] : std::span(turns_).first(std::min(turns_.size(), kSeedRivals))) {
        if (const double size = cost(a, b, turn); size <= limit) found.push_back({size, b, turn});
      }
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const Candidate& x, const Candidate& y) { return x.cost < y.cost; });
    return found;
  }

  void seed(Row a, std::span<const Row> faces, Sweep kind) {
    const double limit = kind == Sweep::beyond_tolerance ? kAnyCost : 1;
    const std::vector<Candidate> found = candidates(a, faces, limit);
    if (!found.empty() && (kind == Sweep::best || (kind < Sweep::best && found.size() == 1))) {
      pair(a, found.front());
      spread(limit, false);
      return;
    }
    for (const Candidate& candidate : found) {
      if (try_whole(limit, [&] { return pair(a, candidate); })) return;
    }
  }

  // ---- All the parts

  /// Most meshes have few parts, and a scan of the vertices for each costs less than building a tree.
  void seed_by_scanning() {
    constexpr std::size_t kScans = 4;
    const Field& x = m_.vertex.front();
    for (std::size_t scan = 0, a = 0; scan < kScans && !is_done(); ++scan, ++a) {
      while (a < m_.faces_a.size() && result_.faces.in_b[a] != kNoRow) ++a;
      if (a == m_.faces_a.size()) return;
      const auto u = static_cast<Row>(m_.faces_a[a][0]);
      std::vector<Row> faces;
      for (Row v = 0; v < m_.vertices_b && faces.size() <= kHubValence; ++v) {
        if (x.rule.excess(x.a[u], x.b[v]) > 1 || row_excess(m_.vertex, u, v) > 1) continue;
        for (const Row corner : around_b_.at(v)) faces.push_back(around_b_.face_of(corner));
      }
      if (faces.size() > kHubValence) {
        if (scan == 0) seed_by_shape();
        continue;
      }
      std::erase_if(faces, [&](Row b) { return result_.faces.in_a[b] != kNoRow; });
      seed(static_cast<Row>(a), faces, Sweep::sure);
    }
  }

  void find_shapes() {
    if (!shapes_[0].empty()) return;
    tbb::parallel_invoke([&] { shapes_[0] = shapes_of(m_.faces_a, m_.vertices_a); },
                         [&] { shapes_[1] = shapes_of(m_.faces_b, m_.vertices_b); });
  }

  void seed_by_shape() {
    find_shapes();
    const Row a = rarest_first(unpaired(result_.faces.in_b), shapes_[0]).front();
    std::vector<Row> rivals;
    for (Row b = 0; b < m_.faces_b.size() && rivals.size() < kSeedRivals; ++b) {
      if (shapes_[1][b] == shapes_[0][a] && !candidates(a, std::span(&b, 1), 1).empty()) rivals.push_back(b);
    }
    seed(a, rivals, Sweep::alike);
  }

  /// A face's key is the same from any starting corner: the mean position, and the largest of each other value.
  KeyTree make_tree(const Polygons& faces, Side side, std::span<const Row> partners,
                    std::span<const std::uint32_t> shapes) const {
    constexpr std::size_t kFaceDimensions = 16;
    const std::size_t all = m_.vertex.size() + m_.face.size() + m_.corner.size() + (shapes.empty() ? 0 : 1);
    return {unpaired(partners), std::min(all, kFaceDimensions), [&](Row face, std::span<double> key) {
              const auto corners = faces[face];
              std::size_t next = 0;
              const auto add = [&](const Field& field, bool mean, const auto& row_of) {
                if (next == key.size()) return;
                double sum = 0;
                double largest = -HUGE_VAL;
                for (std::size_t k = 0; k < corners.size(); ++k) {
                  const double value = field.rule.key((field.*side)[row_of(k)]);
                  sum += value;
                  largest = std::max(largest, value);
                }
                key[next++] = mean && std::abs(sum) < 1e13 ? sum / static_cast<double>(corners.size()) : largest;
              };
              if (!shapes.empty()) {
                key.back() = 4.0 * shapes[face];
                key = key.first(key.size() - 1);
              }
              for (const Field& field : m_.vertex) add(field, next < 3, [&](std::size_t k) { return corners[k]; });
              for (const Field& field : m_.face) add(field, false, [&](std::size_t) { return face; });
              for (const Field& field : m_.corner)
                add(field, false, [&](std::size_t k) { return faces.start(face) + k; });
            }};
  }

  void sweep(Sweep kind) {
    if (is_done()) return;
    if (kind == Sweep::beyond_tolerance) {
      try_whole(kAnyCost, [&] {
        for (const Row a : unpaired(result_.faces.in_b)) {
          if (known_[a] > 0) queue(a);
        }
        return true;
      });
    }
    std::array<std::span<const std::uint32_t>, 2> shapes;
    if (kind == Sweep::alike) {
      find_shapes();
      shapes = {shapes_[0], shapes_[1]};
    }
    const KeyTree tree_a = make_tree(m_.faces_a, &Field::a, result_.faces.in_b, shapes[0]);
    KeyTree tree_b = make_tree(m_.faces_b, &Field::b, result_.faces.in_a, shapes[1]);
    const double radius = kind == Sweep::beyond_tolerance ? HUGE_VAL : kKeyRadius;
    std::size_t failures = 0;
    for (const Row i : rarest_first(tree_a.rows(), shapes[0])) {
      const Row a = tree_a.rows()[i];
      if (result_.faces.in_b[a] != kNoRow) continue;
      const std::vector<Row> rivals = tree_b.nearest({tree_a.key(i), radius, kSeedRivals, result_.faces.in_a});
      if (kind == Sweep::sure && rivals.size() == kSeedRivals) {
        met_crowd_ = true;
        continue;
      }
      seed(a, rivals, kind);
      // The verdict is "changed" by now, and meshes that have nothing in common are not worth a search for each face.
      if (kind == Sweep::beyond_tolerance && result_.faces.in_b[a] == kNoRow && ++failures > 1000) return;
    }
  }

  const MeshFields& m_;
  MeshPairing result_;
  Incidence around_a_;
  Incidence around_b_;
  std::vector<Row> known_;  ///< For each face of A, how many of its corners are at paired vertices.
  std::vector<Row> by_edge_;
  std::vector<Row> by_vertex_;
  std::vector<Row> paired_faces_;  ///< In order, for undoing.
  std::vector<Row> paired_vertices_;
  std::size_t undo_budget_;
  std::array<std::vector<std::uint32_t>, 2> shapes_;  ///< Found when they are first needed.
  bool met_crowd_ = false;
  std::vector<Row> tried_;
  std::vector<std::pair<double, Row>> turns_;
};

}  // namespace

MeshPairing match_faces(const MeshFields& fields) { return FaceMatcher(fields).match(); }

}  // namespace ordito::compare
