#include "geometry/triangulate.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace {

using Outline = std::vector<std::array<float, 2>>;

std::vector<std::int32_t> split(const Outline& outline, std::size_t axis = 2) {
  std::vector<float> positions(3 * outline.size());
  ordito::Polygons faces;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    positions[3 * i + (axis + 1) % 3] = outline[i][0];
    positions[3 * i + (axis + 2) % 3] = outline[i][1];
    faces.corners.push_back(static_cast<std::int32_t>(i));
  }
  faces.end_face();
  return ordito::triangulate(faces, positions);
}

/// The triangles tile the polygon exactly when their unsigned areas add up to its own, by the shoelace formula.
void check_tiles(const Outline& outline, std::size_t axis = 2) {
  const auto cross = [&](std::size_t a, std::size_t b) {
    return double{outline[a][0]} * outline[b][1] - double{outline[a][1]} * outline[b][0];
  };
  double expected = 0;
  for (std::size_t i = 0; i < outline.size(); ++i) expected += cross(i, (i + 1) % outline.size());
  const std::vector<std::int32_t> t = split(outline, axis);
  REQUIRE(t.size() == 3 * (outline.size() - 2));
  double unsigned_area = 0;
  double signed_area = 0;
  for (std::size_t i = 0; i < t.size(); i += 3) {
    const double area = cross(t[i], t[i + 1]) + cross(t[i + 1], t[i + 2]) + cross(t[i + 2], t[i]);
    unsigned_area += std::abs(area);
    signed_area += area;
  }
  CHECK(signed_area == doctest::Approx(expected).epsilon(1e-9));
  CHECK(unsigned_area == doctest::Approx(std::abs(expected)).epsilon(1e-9));
}

Outline star(std::mt19937_64& random, std::size_t corners) {
  Outline outline;
  for (std::size_t i = 0; i < corners; ++i) {
    const double angle = 6.283185 * static_cast<double>(i) / static_cast<double>(corners);
    const auto radius = static_cast<double>(10 + random() % 90);
    outline.push_back({static_cast<float>(radius * std::cos(angle)), static_cast<float>(radius * std::sin(angle))});
  }
  return outline;
}

/// Bars of random heights on a base, with many corners in line.
Outline skyline(std::mt19937_64& random, int bars) {
  Outline outline;
  for (int x = 0; x <= bars; ++x) outline.push_back({static_cast<float>(x), 0});
  for (int x = bars; x > 0; --x) {
    const auto height = static_cast<float>(1 + random() % 4);
    outline.push_back({static_cast<float>(x), height});
    outline.push_back({static_cast<float>(x - 1), height});
  }
  return outline;
}

}  // namespace

TEST_CASE("a convex face is a fan from its first corner") {
  CHECK(split({{0, 0}, {2, 0}, {3, 1}, {2, 2}, {0, 2}}) == std::vector{0, 1, 2, 0, 2, 3, 0, 3, 4});
}

TEST_CASE("concave faces are tiled exactly, in any plane, winding and starting corner") {
  std::mt19937_64 random(1);
  for (std::size_t i = 0; i < 600; ++i) {
    CAPTURE(i);
    Outline outline = i % 2 == 0 ? star(random, 4 + i / 4) : skyline(random, 2 + static_cast<int>(i / 20));
    std::rotate(outline.begin(), outline.begin() + static_cast<std::ptrdiff_t>(random() % outline.size()),
                outline.end());
    if (random() % 2 == 0) std::reverse(outline.begin(), outline.end());
    check_tiles(outline, i % 3);
  }
}

TEST_CASE("a face that reaches its hole along a cut is tiled exactly") {
  Outline outline{{0, 0}, {9, 0}, {9, 9}, {0, 9}, {0, 0}, {3, 3}, {3, 6}, {6, 6}, {6, 3}, {3, 3}};
  for (std::size_t i = 0; i < outline.size(); ++i) {
    std::rotate(outline.begin(), outline.begin() + 1, outline.end());
    check_tiles(outline);
  }
}

TEST_CASE("a concave face of 60,000 corners is tiled exactly") {
  std::mt19937_64 random(2);
  check_tiles(skyline(random, 20'000));
}

TEST_CASE("a face that crosses itself or has no area loses no triangle") {
  CHECK(split({{0, 0}, {4, 4}, {4, 0}, {0, 3}, {2, 5}, {1, -1}}).size() == 12);
  CHECK(split({{0, 0}, {1, 0}, {2, 0}, {1, 0}, {0, 0}}).size() == 9);
}
