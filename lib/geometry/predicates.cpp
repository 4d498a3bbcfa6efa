#include "geometry/predicates.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ordito::exact {
namespace {

/// No product of three doubles leaves its range.
using Wide = long double;
/// A result, and what rounding took from it.
using Pair = std::array<Wide, 2>;

Pair sum_of(Wide a, Wide b) {
  const Wide sum = a + b;
  const Wide part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

/// Dekker's: the halves of two numbers multiply without rounding.
Pair product_of(Wide a, Wide b) {
  const auto halves = [](Wide x) {
    const Wide spread = x * static_cast<Wide>((1ULL << (std::numeric_limits<Wide>::digits + 1) / 2) + 1);
    const Wide high = spread - (spread - x);
    return Pair{high, x - high};
  };
  const auto [a1, a2] = halves(a);
  const auto [b1, b2] = halves(b);
  return {a * b, a2 * b2 - (((a * b - a1 * b1) - a2 * b1) - a1 * b2)};
}

/// A sum as terms that do not overlap, the smallest first.
class Expansion {
 public:
  /// Adds `factor` times all the others.
  template <class... Pairs>
  void add(Wide factor, const Pair& next, const Pairs&... rest) {
    for (const Wide part : next) {
      if (part == 0 || factor == 0) continue;
      for (const Wide term : product_of(factor, part)) add(term, rest...);
    }
  }

  void add(Wide x) {
    if (x == 0) return;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const auto [sum, lost] = sum_of(x, terms_[i]);
      if (lost != 0) terms_[kept++] = lost;
      x = sum;
    }
    if (x != 0) terms_[kept++] = x;
    size_ = kept;
  }

  [[nodiscard]] int sign() const { return size_ == 0 ? 0 : terms_[size_ - 1] > 0 ? 1 : -1; }

 private:
  std::array<Wide, 6 * 8 * 4> terms_;  // NOLINT: only those below the size are read.
  std::size_t size_ = 0;
};

Pair difference(const Point& to, const Point& from, int axis) {
  return sum_of(along(to, axis % 3), -along(from, axis % 3));
}

/// The bound on rounding is a little over Shewchuk's for three dimensions. 0 if it cannot tell.
int sure_sign(double value, double magnitude) {
  const double error = 1e-15 * magnitude + 1e-150;
  return value > error ? 1 : value < -error ? -1 : 0;
}

/// Whether a segment's shadow has a point in a triangle's, which turns as `shadow` says.
bool shadow_meets(const Point& p, const Point& q, const Triangle& t, Shadow shadow) {
  for (std::size_t k = 0; k < 3; ++k) {
    const auto is_outside = [&](const Point& x) { return turn(t[k], t[(k + 1) % 3], x, shadow.axis) == -shadow.turn; };
    if (is_outside(p) && is_outside(q)) return false;
  }
  return std::abs(turn(p, q, t[0], shadow.axis) + turn(p, q, t[1], shadow.axis) + turn(p, q, t[2], shadow.axis)) != 3;
}

bool segment_meets(const Point& p, const Point& q, const Triangle& t) {
  const int first = side(t[0], t[1], t[2], p);
  const int second = side(t[0], t[1], t[2], q);
  if (first == second) return first == 0 && shadow_meets(p, q, t, shadow_of(t));
  const auto [least, most] = std::minmax({side(p, q, t[0], t[1]), side(p, q, t[1], t[2]), side(p, q, t[2], t[0])});
  return least * most >= 0;
}

/// Whether a side of the first has all of the second's own corners beyond it, in a shadow. That settles most pairs.
bool is_fenced_off(const Triangle& a, const Triangle& b, int shared) {
  const Shadow shadow = shadow_of(a);
  for (int k = 0; k < 3; ++k) {
    if (shared == 1 && k == 1) continue;  // The fence must pass through the corner that they share.
    const auto is_beyond = [&](const Point& p) { return turn(a[k], a[(k + 1) % 3], p, shadow.axis) == -shadow.turn; };
    if (std::all_of(b.begin() + shared, b.end(), is_beyond)) return true;
    if (shared == 2) break;
  }
  return false;
}

}  // namespace

int turn(const Point& a, const Point& b, const Point& c, int axis) {
  const Point e = b - a;
  const Point f = c - a;
  const double left = along(e, (axis + 1) % 3) * along(f, (axis + 2) % 3);
  const double right = along(e, (axis + 2) % 3) * along(f, (axis + 1) % 3);
  if (const int sign = sure_sign(left - right, std::abs(left) + std::abs(right)); sign != 0) return sign;
  Expansion sum;
  sum.add(1, difference(b, a, axis + 1), difference(c, a, axis + 2));
  sum.add(-1, difference(b, a, axis + 2), difference(c, a, axis + 1));
  return sum.sign();
}

int side(const Point& a, const Point& b, const Point& c, const Point& p) {
  const Point e = b - a;
  const Point f = c - a;
  const Point g = p - a;
  // The least term covers a product that underflows before it meets a large factor.
  const auto weight = [](double x, double left, double right) {
    return std::abs(x) * (std::abs(left) + std::abs(right) + 1e-290);
  };
  const double magnitude =
      weight(g.x, e.y * f.z, e.z * f.y) + weight(g.y, e.z * f.x, e.x * f.z) + weight(g.z, e.x * f.y, e.y * f.x);
  if (const int sign = sure_sign(dot(cross(e, f), g), magnitude); sign != 0) return sign;
  Expansion sum;
  for (int axis = 0; axis < 3; ++axis) {
    if (along(e, axis) == 0 && along(f, axis) == 0 && along(g, axis) == 0) return 0;
  }
  for (int axis = 0; axis < 3; ++axis) {
    sum.add(1, difference(p, a, axis), difference(b, a, axis + 1), difference(c, a, axis + 2));
    sum.add(-1, difference(p, a, axis), difference(b, a, axis + 2), difference(c, a, axis + 1));
  }
  return sum.sign();
}

Shadow shadow_of(const Triangle& corners) {
  const Point normal = normal_of(corners);
  const std::array sizes{std::abs(normal.x), std::abs(normal.y), std::abs(normal.z)};
  const auto best = static_cast<int>(std::ranges::max_element(sizes) - sizes.begin());
  for (int axis = best; axis < best + 3; ++axis) {
    if (const int way = turn(corners[0], corners[1], corners[2], axis % 3); way != 0) return {axis % 3, way};
  }
  return {};
}

bool meet(const Triangle& a, const Triangle& b, int shared) {
  if (shared == 3) return true;
  if (is_fenced_off(a, b, shared)) return false;
  if (shared == 2) return side(a[0], a[1], a[2], b[2]) == 0;
  if (is_fenced_off(b, a, shared)) return false;
  for (int k = shared; k < 3 - shared; ++k) {
    if (segment_meets(a[k], a[(k + 1) % 3], b) || segment_meets(b[k], b[(k + 1) % 3], a)) return true;
  }
  return false;
}

}  // namespace ordito::exact
