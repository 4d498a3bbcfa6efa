#include "compare/mesh/similarity.hpp"

#include <fmt/format.h>

#include <numbers>

#include "base/text.hpp"
#include "geometry/points.hpp"

namespace ordito::compare {
namespace {

using Axes = std::array<Point, 3>;

constexpr double kShare = 1e-5;

Point vertex_of(const Model& model, std::size_t i) {
  const std::deque<Column>& xyz = model.vertex_data.columns;
  return {xyz[0].values[i], xyz[1].values[i], xyz[2].values[i]};
}

Point arm_of(const Model& model, std::size_t i) { return vertex_of(model, i) - vertex_of(model, 0); }

/// From the first vertex towards two others.
Axes axes_of(const Model& model, std::size_t second, std::size_t third) {
  const Point x = normalised(arm_of(model, second));
  const Point z = normalised(cross(arm_of(model, second), arm_of(model, third)));
  return {x, cross(z, x), z};
}

/// What is under `least` is rounding.
std::string in_words(const Point& p, double least) {
  const auto number = [&](double x) { return std::abs(x) < least ? 0 : x; };
  return fmt::format("({:.5g}, {:.5g}, {:.5g})", number(p.x), number(p.y), number(p.z));
}

/// Of the turn that takes the axes of space to these.
std::string turn_in_words(const Axes& to) {
  const Point sine = times(Point{to[1].z - to[2].y, to[2].x - to[0].z, to[0].y - to[1].x}, 0.5);
  const double cosine = (to[0].x + to[1].y + to[2].z - 1) / 2;
  const double angle = std::atan2(length(sine), cosine);
  if (angle < kShare) return "";
  // In half a turn, the axis lies midway between any vector and its image.
  const Point midway = std::ranges::max({to[0] - Point{-1, 0, 0}, to[1] - Point{0, -1, 0}, to[2] - Point{0, 0, -1}}, {},
                                        [](const Point& p) { return dot(p, p); });
  const Point axis = cosine < 0 && length(sine) < 1e-3 ? midway : sine;
  return fmt::format("turned by {:.5g} degrees about {}", angle * 180 / std::numbers::pi,
                     in_words(normalised(axis), kShare));
}

}  // namespace

std::string similarity_between(const Model& a, const Model& b) {
  const std::size_t count = a.vertex_data.rows;
  if (count < 4 || count != b.vertex_data.rows || a.faces != b.faces ||
      std::min(a.vertex_data.columns.size(), b.vertex_data.columns.size()) < 3)
    return "";
  const auto farthest = [&](const auto& distance) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < count; ++i) best = distance(i) > distance(best) ? i : best;
    return best;
  };
  const std::size_t second = farthest([&](std::size_t i) { return length(arm_of(a, i)); });
  const std::size_t third = farthest([&](std::size_t i) { return length(cross(arm_of(a, i), arm_of(a, second))); });
  const Axes from = axes_of(a, second, third);
  const Axes to = axes_of(b, second, third);
  const auto turned = [&](const Point& p) {
    return times(to[0], dot(p, from[0])) + times(to[1], dot(p, from[1])) + times(to[2], dot(p, from[2]));
  };
  const double scale = length(arm_of(b, second)) / length(arm_of(a, second));
  const double limit = kShare * length(arm_of(b, second));
  for (std::size_t i = 0; i < count; ++i) {
    if (!(length(times(turned(arm_of(a, i)), scale) - arm_of(b, i)) <= limit)) return "";
  }
  const Point move = vertex_of(b, 0) - times(turned(vertex_of(a, 0)), scale);
  std::vector<std::string> steps{std::abs(scale - 1) > kShare ? fmt::format("scaled by {:.5g}", scale) : "",
                                 turn_in_words({turned({1, 0, 0}), turned({0, 1, 0}), turned({0, 0, 1})}),
                                 length(move) > limit ? "moved by " + in_words(move, limit / 2) : ""};
  std::erase(steps, "");
  return steps.empty() ? "" : "the vertices of the second are those of the first, " + joined(steps, " and then ");
}

}  // namespace ordito::compare
