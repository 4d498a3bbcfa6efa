// Upright boxes alone take quadratic time on what CAD programs write. So slivers also get boxes that lie along them,
// and the faces round a vertex that has many, which all touch, are told apart by their directions from it.
#include "geometry/crossings.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <atomic>
#include <cmath>

namespace ordito::crossings {

using exact::along;

/// Rounding keeps the order of numbers, so boxes that meet still do in float.
struct Bounds {
  std::array<float, 3> low{HUGE_VALF, HUGE_VALF, HUGE_VALF};
  std::array<float, 3> high{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF};

  void add(const Bounds& other) {
    for (std::size_t k = 0; k < 3; ++k) {
      low[k] = std::min(low[k], other.low[k]);
      high[k] = std::max(high[k], other.high[k]);
    }
  }
  void add(const Point& p, double margin = 0) {
    const auto moved = [&](double by) {
      const auto narrow = [by](double x) { return static_cast<float>(std::clamp(x + by, -1e30, 1e30)); };
      return std::array{narrow(p.x), narrow(p.y), narrow(p.z)};
    };
    add({moved(-margin), moved(margin)});
  }
  [[nodiscard]] bool meets(const Bounds& other) const {
    int overlaps = 0;
    for (std::size_t k = 0; k < 3; ++k) overlaps += int{low[k] <= other.high[k]} + int{other.low[k] <= high[k]};
    return overlaps == 6;
  }
  [[nodiscard]] float size(std::size_t k) const { return high[k] - low[k]; }
  [[nodiscard]] float longest_size() const { return std::max({size(0), size(1), size(2)}); }
};

/// A box along three perpendicular axes of length 1.
struct Slant {
  std::array<Point, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  std::array<double, 3> low{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  std::array<double, 3> high{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
};

struct Item {
  Bounds bounds;
  std::uint32_t face;
  std::int32_t hub;  ///< Its corner with the most faces, if those are many; else -1.
};

struct Node {
  Bounds bounds;
  std::int32_t hub = -1;  ///< If all its faces have that one.
  std::atomic<bool> all_cross = false;
  std::span<Item> items;
  const Item* longest = nullptr;
  std::unique_ptr<Node> left;
  std::unique_ptr<Node> right;
  std::unique_ptr<Slant> slant;
  std::unique_ptr<Bounds> directions;  ///< Of its faces from the hub.
};

namespace {

constexpr std::size_t kLeaf = 8;
constexpr std::size_t kWorthThreads = 4096;

template <class First, class Second>
void do_both(std::size_t size, const First& first, const Second& second) {
  if (size > kWorthThreads) return tbb::parallel_invoke(first, second);
  first();
  second();
}

Point unit(const Point& p) { return times(p, 1 / std::hypot(p.x, p.y, p.z)); }

Bounds bounds_of(const Triangle& corners, const Point& origin) {
  Bounds bounds;
  for (const Point& corner : corners) bounds.add(corner - origin);
  return bounds;
}

class Builder {
 public:
  Builder(const Faces& faces, const Point& origin) : faces_(faces), origin_(origin) {}

  [[nodiscard]] std::unique_ptr<Node> build(std::span<Item> items) const {
    auto node = std::make_unique<Node>();
    node->items = items;
    const bool has_one_hub = std::ranges::all_of(items, [&](const Item& each) { return each.hub == items[0].hub; });
    if (has_one_hub && items[0].hub >= 0) {
      node->hub = items[0].hub;
      node->directions = std::make_unique<Bounds>();
    }
    const auto take = [&](const Bounds& bounds, const Item* longest) {
      node->bounds.add(bounds);
      if (node->longest == nullptr || longest->bounds.longest_size() > node->longest->bounds.longest_size())
        node->longest = longest;
    };
    if (items.size() > kLeaf) {
      const std::size_t middle = has_one_hub ? halve_faces(items) : halve_hubs(items);
      do_both(
          items.size(), [&] { node->left = build(items.first(middle)); },
          [&] { node->right = build(items.subspan(middle)); });
      for (const Node* child : {node->left.get(), node->right.get()}) {
        take(child->bounds, child->longest);
        if (node->directions) node->directions->add(*child->directions);
      }
    } else {
      for (const Item& item : items) {
        take(item.bounds, &item);
        if (node->directions) node->directions->add(directions_of(item));
      }
    }
    node->slant = slant_of(*node);
    return node;
  }

 private:
  /// They lie on an arc, which stays near its chord.
  [[nodiscard]] Bounds directions_of(const Item& item) const {
    std::array<Point, 2> ends{};
    std::size_t count = 0;
    for (const std::int32_t corner : faces_.corners.subspan(3 * std::size_t{item.face}, 3)) {
      if (corner != item.hub) ends[count++] = unit(faces_.points[corner] - faces_.points[item.hub]);
    }
    const double bulge = dot(ends[1] - ends[0], ends[1] - ends[0]) / 4 + 1e-9;
    Bounds bounds;
    for (const Point& end : ends) bounds.add(std::isfinite(bulge) ? end : Point{}, std::isfinite(bulge) ? bulge : 1);
    return bounds;
  }

  /// Puts those with the lower half of the places first, along the axis on which these spread most.
  template <class Place>
  static void halve(std::span<Item> items, const Place& place_of) {
    Bounds places;
    for (std::size_t i = 0; i < items.size(); i += 1 + items.size() / 64) {
      const std::array centre{place_of(items[i], 0), place_of(items[i], 1), place_of(items[i], 2)};
      places.add({centre, centre});
    }
    const std::size_t axis = std::ranges::max({0U, 1U, 2U}, {}, [&](std::size_t k) { return places.size(k); });
    std::ranges::nth_element(items, items.begin() + std::ssize(items) / 2, {},
                             [&](const Item& item) { return place_of(item, axis); });
  }

  [[nodiscard]] std::size_t halve_faces(std::span<Item> items) const {
    const auto centre = [](const Item& item, std::size_t k) { return item.bounds.low[k] + item.bounds.high[k]; };
    if (items[0].hub < 0) {
      halve(items, centre);
    } else {
      for (Item& item : items) item.bounds = directions_of(item);
      halve(items, centre);
      for (Item& item : items) item.bounds = bounds_of(faces_[item.face], origin_);
    }
    return items.size() / 2;
  }

  /// The faces of a hub stay together.
  [[nodiscard]] std::size_t halve_hubs(std::span<Item> items) const {
    const auto count_first = [&](const auto& goes_first) {
      return static_cast<std::size_t>(std::partition(items.begin(), items.end(), goes_first) - items.begin());
    };
    if (const std::size_t plain = count_first([](const Item& each) { return each.hub < 0; }); plain > 0) return plain;
    Bounds places;
    for (const Item& item : items) places.add(faces_.points[item.hub] - origin_);
    const int axis = std::ranges::max({0, 1, 2}, {}, [&](int k) { return places.size(k); });
    const auto rank = [&](const Item& item) { return std::pair(along(faces_.points[item.hub], axis), item.hub); };
    std::ranges::nth_element(items, items.begin() + std::ssize(items) / 2, {}, rank);
    const auto median = rank(items[items.size() / 2]);
    const std::size_t lower = count_first([&](const Item& each) { return rank(each) < median; });
    return lower > 0 ? lower : count_first([&](const Item& each) { return rank(each) == median; });
  }

  /// Null unless a sliver spans much of the node.
  [[nodiscard]] std::unique_ptr<Slant> slant_of(const Node& node) const {
    if (4 * node.longest->bounds.longest_size() < node.bounds.longest_size()) return nullptr;
    const Triangle c = faces_[node.longest->face];
    const Point edge = longest_side(c);
    const Point normal = normal_of(c);
    if (!(16 * length(normal) < dot(edge, edge))) return nullptr;
    auto slant = std::make_unique<Slant>();
    const Point across = unit(cross(unit(normal), unit(edge)));
    slant->axes = {unit(edge), across, cross(unit(edge), across)};
    if (!(std::abs(dot(slant->axes[0], across)) < 1e-14 && std::abs(length(slant->axes[2]) - 1) < 1e-14))
      return nullptr;
    for (const Item& item : node.items) {
      for (const Point& corner : faces_[item.face]) {
        for (std::size_t k = 0; k < 3; ++k) {
          slant->low[k] = std::min(slant->low[k], dot(corner - origin_, slant->axes[k]));
          slant->high[k] = std::max(slant->high[k], dot(corner - origin_, slant->axes[k]));
        }
      }
    }
    return node.bounds.longest_size() < 1e29F ? std::move(slant) : nullptr;
  }

  const Faces& faces_;
  Point origin_;
};

Slant slant_or_bounds(const Node& node) {
  if (node.slant) return *node.slant;
  Slant upright;
  for (std::size_t k = 0; k < 3; ++k) {
    const double margin = 1e-7 * std::max(-node.bounds.low[k], node.bounds.high[k]) + 1e-44;
    upright.low[k] = node.bounds.low[k] - margin;
    upright.high[k] = node.bounds.high[k] + margin;
  }
  return upright;
}

/// By a plane that parts them with more room than rounding could make up.
bool are_apart(const Slant& a, const Slant& b) {
  double reach = 0;
  for (std::size_t k = 0; k < 3; ++k) reach = std::max({reach, -a.low[k], a.high[k], -b.low[k], b.high[k]});
  const auto parts = [&](const Point& normal) {
    double centres = 0;
    double radii = 0;
    for (std::size_t k = 0; k < 3; ++k) {
      const double of_a = dot(normal, a.axes[k]);
      const double of_b = dot(normal, b.axes[k]);
      centres += of_a * (a.low[k] + a.high[k]) - of_b * (b.low[k] + b.high[k]);
      radii += std::abs(of_a) * (a.high[k] - a.low[k]) + std::abs(of_b) * (b.high[k] - b.low[k]);
    }
    return std::abs(centres) > radii + 1e-12 * reach;
  };
  const auto parts_with_each_of_b = [&](const Point& axis) {
    return std::ranges::any_of(b.axes, [&](const Point& other) { return parts(cross(axis, other)); });
  };
  return reach < 1e29 && (std::ranges::any_of(a.axes, parts) || std::ranges::any_of(b.axes, parts) ||
                          std::ranges::any_of(a.axes, parts_with_each_of_b));
}

class Search {
 public:
  explicit Search(const Faces& faces) : crosses(faces.corners.size() / 3), faces_(faces) {}

  void within(Node& node) {
    if (!node.left) return between_leaves(node, node);
    do_both(
        node.items.size(), [&] { within(*node.left); }, [&] { within(*node.right); });
    between(*node.left, *node.right);
  }

  std::vector<std::uint8_t> crosses;

 private:
  [[nodiscard]] std::atomic_ref<std::uint8_t> mark_of(const Item& item) { return std::atomic_ref(crosses[item.face]); }

  void between(Node& a, Node& b) {
    if (!a.bounds.meets(b.bounds) || (a.all_cross && b.all_cross)) return;
    if (a.hub >= 0 && a.hub == b.hub ? !a.directions->meets(*b.directions)
                                     : (a.slant || b.slant) && are_apart(slant_or_bounds(a), slant_or_bounds(b)))
      return;
    if (!a.left && !b.left) return between_leaves(a, b);
    Node& larger = a.items.size() > b.items.size() ? a : b;
    Node& smaller = &larger == &a ? b : a;
    do_both(
        larger.items.size(), [&] { between(*larger.left, smaller); }, [&] { between(*larger.right, smaller); });
    if (larger.left->all_cross && larger.right->all_cross) larger.all_cross = true;
  }

  void between_leaves(Node& a, Node& b) {
    bool has_found = false;
    for (std::size_t i = 0; i < a.items.size(); ++i) {
      const Item& first = a.items[i];
      if (!first.bounds.meets(b.bounds)) continue;
      for (const Item& second : b.items.subspan(&a == &b ? i + 1 : 0)) {
        if (!first.bounds.meets(second.bounds) || !cross_each_other(first.face, second.face)) continue;
        mark_of(first) = mark_of(second) = 1;
        has_found = true;
      }
    }
    for (Node* leaf : {&a, &b}) {
      if (has_found && std::ranges::all_of(leaf->items, [&](const Item& each) { return mark_of(each) != 0; }))
        leaf->all_cross = true;
    }
  }

  [[nodiscard]] bool cross_each_other(std::size_t first, std::size_t second) const {
    if (!faces_.polygons.empty() && faces_.polygons[first] == faces_.polygons[second]) return false;
    std::array<std::int32_t, 3> a{};
    std::array<std::int32_t, 3> b{};
    std::copy_n(&faces_.corners[3 * first], 3, a.begin());
    std::copy_n(&faces_.corners[3 * second], 3, b.begin());
    int shared = 0;
    for (int i = 0; i < 3; ++i) {
      auto* const same = std::find(b.begin() + shared, b.end(), a[i]);
      if (same == b.end()) continue;
      std::swap(*same, b[shared]);
      std::swap(a[i], a[shared++]);
    }
    const auto& at = faces_.points;
    return exact::meet({at[a[0]], at[a[1]], at[a[2]]}, {at[b[0]], at[b[1]], at[b[2]]}, shared);
  }

  const Faces& faces_;
};

/// 1 if the ray from a point along x leaves through the face, and -1 if it enters. It passes a hair beside any edge.
int passage_through(const Triangle& corners, const Point& point) {
  int turns = 0;
  for (std::size_t k = 0; k < 3; ++k) {
    const Point& from = corners[k];
    const Point& to = corners[(k + 1) % 3];
    const int way = exact::turn(from, to, point, 0);
    turns += way != 0 ? way : from.z != to.z ? (from.z > to.z ? 1 : -1) : int{to.y > from.y} - int{to.y < from.y};
  }
  const int way = turns / 3;
  return way != 0 && exact::side(corners[0], corners[1], corners[2], point) == -way ? way : 0;
}

}  // namespace

Tree::Tree(const Faces& faces, const std::vector<std::uint8_t>& is_flat) : faces_(faces) {
  constexpr std::uint32_t kMany = 64;
  std::vector<std::uint32_t> uses(faces.points.size());
  for (const std::int32_t corner : faces.corners) ++uses[corner];
  if (!faces.corners.empty()) origin_ = faces.points[faces.corners[0]];
  items_.reserve(is_flat.size());
  for (std::uint32_t face = 0; face < is_flat.size(); ++face) {
    if (is_flat[face] != 0) continue;
    const std::int32_t hub = std::ranges::max(faces.corners.subspan(3 * std::size_t{face}, 3), {},
                                              [&](std::int32_t corner) { return std::pair(uses[corner], corner); });
    items_.push_back({bounds_of(faces[face], origin_), face, uses[hub] > kMany ? hub : -1});
  }
  if (!items_.empty()) root_ = Builder(faces_, origin_).build(items_);
}

Tree::~Tree() = default;

std::vector<std::uint8_t> Tree::find_crossing() {
  Search search(faces_);
  if (root_) search.within(*root_);
  return std::move(search.crosses);
}

int Tree::winding(const Point& point, std::span<const std::uint32_t> labels, std::uint32_t left_out) const {
  Bounds ray;
  ray.add(point - origin_);
  ray.high[0] = HUGE_VALF;
  int sum = 0;
  for (std::vector<const Node*> open{root_.get()}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node == nullptr || !node->bounds.meets(ray)) continue;
    open.insert(open.end(), {node->left.get(), node->right.get()});
    for (const Item& item : node->left ? std::span<Item>() : node->items) {
      if (labels[item.face] != left_out && item.bounds.meets(ray)) sum += passage_through(faces_[item.face], point);
    }
  }
  return sum;
}

}  // namespace ordito::crossings
