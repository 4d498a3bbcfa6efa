// Each case makes a known change, so the right kind follows from how the pair was made.
#include <doctest/doctest.h>

#include <numeric>

#include "compare/compare.hpp"
#include "compare/match/key_tree.hpp"
#include "writers.hpp"

using namespace ordito;
using compare::Kind;
using writers::Random;

namespace {

struct Sheet {
  std::vector<std::array<double, 3>> points;
  std::vector<std::vector<std::int32_t>> faces;

  /// A sheet of quads, or of their triangles, with cells of the given size.
  void add_sheet(int side, double cell, bool quads) {
    const auto first = static_cast<std::int32_t>(points.size());
    for (int i = 0; i < side * side; ++i) {
      const int row = i / side, column = i % side, a = first + i;
      points.push_back({cell * column, cell * row, 0});
      if (row + 1 == side || column + 1 == side) continue;
      if (quads) faces.push_back({a, a + 1, a + side + 1, a + side});
      if (!quads) faces.insert(faces.end(), {{a, a + 1, a + side + 1}, {a, a + side + 1, a + side}});
    }
  }

  [[nodiscard]] Sheet soup() const {
    Sheet result{{}, faces};
    for (auto& face : result.faces) {
      for (std::int32_t& corner : face) {
        result.points.push_back(points[corner]);
        corner = static_cast<std::int32_t>(result.points.size() - 1);
      }
    }
    return result;
  }

  [[nodiscard]] Sheet shuffled(Random& random) const {
    std::vector<std::int32_t> place(points.size());
    std::iota(place.begin(), place.end(), 0);
    std::shuffle(place.begin(), place.end(), random);
    Sheet result = *this;
    for (std::size_t i = 0; i < points.size(); ++i) result.points[place[i]] = points[i];
    for (auto& face : result.faces) {
      for (std::int32_t& corner : face) corner = place[corner];
      std::rotate(face.begin(), face.begin() + static_cast<std::ptrdiff_t>(random() % face.size()), face.end());
    }
    std::shuffle(result.faces.begin(), result.faces.end(), random);
    return result;
  }

  [[nodiscard]] Sheet noisy(Random& random, double size) const {
    Sheet result = *this;
    for (auto& point : result.points) {
      for (double& x : point) x += size * (static_cast<double>(random() % 2001) / 1000 - 1);
    }
    return result;
  }

  [[nodiscard]] Model model() const {
    Model result;
    add_position_columns(result, Precision::float64);
    for (std::size_t i = 0; i < 3 * points.size(); ++i)
      result.vertex_data.columns[i % 3].values.push_back(points[i / 3][i % 3]);
    result.vertex_data.rows = points.size();
    for (const auto& face : faces) {
      result.faces.corners.insert(result.faces.corners.end(), face.begin(), face.end());
      result.faces.end_face();
    }
    return result;
  }
};

constexpr double kTolerance = 1e-3;

compare::Comparison between(const Sheet& a, const Sheet& b) {
  compare::Tolerance tolerance{{kTolerance, {}, {}}};
  tolerance.kind_only = true;
  return compare::compare_models(a.model(), b.model(), tolerance);
}

std::map<std::string, Sheet> awkward_shapes() {
  std::map<std::string, Sheet> shapes;
  shapes["triangles"].add_sheet(20, 1, false);
  shapes["quads"].add_sheet(20, 1, true);
  shapes["soup"] = shapes["triangles"].soup();
  shapes["points"] = {shapes["soup"].points, {}};
  for (const int side : {9, 9, 5, 12}) shapes["sheets that coincide in part"].add_sheet(side, 1, false);
  Sheet& doubled = shapes["two-sided, with a repeated and a degenerate face and a stray vertex"] = shapes["triangles"];
  for (const auto& face : shapes["triangles"].faces) doubled.faces.emplace_back(face.rbegin(), face.rend());
  doubled.faces.insert(doubled.faces.end(), {{0, 1, 21}, {5, 5, 6}});
  doubled.points.push_back({3, 3, 0});
  Sheet& pinched = shapes["a patch that is smaller than the noise"] = shapes["triangles"];
  for (auto& point : pinched.points) {
    if (point[0] < 6 && point[1] < 6) point = {point[0] * 1e-6, point[1] * 1e-6, 0};
  }
  Sheet& fan = shapes["a fan of 500 faces"] = {{{0, 0, 1}}, {}};
  for (int i = 0; i < 500; ++i) {
    fan.points.push_back({9 * std::cos(i / 79.6), 9 * std::sin(i / 79.6), 0});
    fan.faces.push_back({0, 1 + i, 1 + (i + 1) % 500});
  }
  return shapes;
}

Kind kind_of_texts(const char* a, const char* b) { return compare::compare_texts(a, b, {}, {"", true}).kind; }

}  // namespace

TEST_CASE("order and noise are told apart, alone and together, where vertices coincide too") {
  for (const auto& named : awkward_shapes()) {
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      INFO(named.first, ", seed ", seed);
      Random random(seed);
      const Sheet a = named.second.shuffled(random);
      CHECK(between(a, a).kind == Kind::metadata);
      CHECK(between(a, a.shuffled(random)).kind == Kind::reordered);
      CHECK(between(a, a.noisy(random, 0.9 * kTolerance)).kind == Kind::noise);
      CHECK(between(a, a.noisy(random, 0.9 * kTolerance).shuffled(random)).kind == Kind::reordered_noise);
      CHECK(between(a, a.noisy(random, 5 * kTolerance).shuffled(random)).kind == Kind::changed);
    }
  }
}

TEST_CASE("a flip, a lost face and a changed connection are changes, and are counted") {
  Random random(1);
  const Sheet a = awkward_shapes()["triangles"];
  const auto counts = [&](const Sheet& b) {
    compare::Comparison result = between(a, b.shuffled(random));
    CHECK(result.kind == Kind::changed);
    return result.counts;
  };
  using Counts = std::map<std::string, std::uint64_t>;
  Sheet b = a;
  std::swap(b.faces[100][0], b.faces[100][1]);
  CHECK(counts(b) == Counts{{"flipped_faces", 1}});
  b = a;
  b.faces.erase(b.faces.begin() + 100);
  CHECK(counts(b) == Counts{{"lost_faces", 1}});
  b = a;
  b.faces[0] = {0, 1, 20};
  b.faces[1] = {1, 21, 20};
  CHECK(counts(b) == Counts{{"added_faces", 2}, {"lost_faces", 2}});
  CHECK(between(a, a.soup()).kind == Kind::changed);
}

TEST_CASE("values on faces and corners stay with them in any order, among faces of mixed sizes") {
  const auto labelled = [](const Sheet& shape) {
    Model model = shape.model();
    for (const auto& face : shape.faces) {
      const auto label_of = [&](std::int32_t v) { return 100 * shape.points[v][0] + shape.points[v][1]; };
      double label = 0;
      for (const std::int32_t v : face) label += label_of(v);
      model.face_data.set("material", Precision::integer, model.face_data.rows++, label);
      for (const std::int32_t v : face) {
        model.corner_data.set("u", Precision::integer, model.corner_data.rows++, label + label_of(v));
      }
    }
    return model;
  };
  Random random(3);
  Sheet shape;
  shape.add_sheet(12, 1, false);
  shape.add_sheet(9, 2, true);
  const Model a = labelled(shape.shuffled(random));
  const Model b = labelled(shape.shuffled(random));
  CHECK(compare::compare_models(a, b, {}).kind == Kind::reordered);
  for (Table Model::*table : {&Model::face_data, &Model::corner_data}) {
    Model changed = b;
    (changed.*table).columns[0].values[77] += 1;
    const compare::Comparison result = compare::compare_models(a, changed, {});
    CHECK(result.kind == Kind::changed);
    CHECK(result.spread.beyond == 1);
  }
}

TEST_CASE("the size of a move beyond the tolerance is found in any order") {
  Random random(2);
  for (const char* name : {"triangles", "soup", "points"}) {
    const Sheet a = awkward_shapes()[name];
    Sheet b = a;
    b.points[57][2] += 0.25;
    const compare::Comparison result = between(a, b.shuffled(random));
    CHECK(result.kind == Kind::changed);
    CHECK(result.spread.absolute == 0.25);
    CHECK(result.spread.beyond == 1);
  }
}

TEST_CASE("a search finds a row just across a split before it tires of far ones") {
  // Rows 0 and 1 are neighbours on the two sides of the first split. All others are equally far from them.
  constexpr compare::Row kRows = 20'000;
  std::vector<compare::Row> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  compare::KeyTree tree(rows, 2, [](compare::Row row, std::span<double> key) {
    key[0] = (row % 2 == 0 ? -1.0 : 1.0) * (1 + row / 2.0);
    key[1] = row < 2 ? 0 : 1e6;
  });
  const std::array key{-1.0, 0.0};
  const std::vector<compare::Row> found = tree.nearest({key, HUGE_VAL, 3, {}});
  REQUIRE(found.size() == 3);
  CHECK(found[0] == 0);
  CHECK(found[1] == 1);
}

TEST_CASE("points pair up even where each one's nearest belongs to its neighbour") {
  Sheet a;
  Sheet b;
  for (int i = 0; i < 300; ++i) {
    a.points.push_back({i * kTolerance, 0, 0});
    b.points.push_back({(299 - i + 0.8) * kTolerance, 0, 0});
  }
  CHECK(between(a, b).kind == Kind::reordered_noise);
}

TEST_CASE("text is compared number by number") {
  CHECK(kind_of_texts("x = 1.50\r\n", "x =  15e-1\n\n") == Kind::metadata);
  CHECK(kind_of_texts("at 2026-01-02 03:04:05.1 ok", "at 2027-11-12 13:14:15.25 ok") == Kind::metadata);
  CHECK(kind_of_texts("G1 X10.000001 Y-0.0", "G1 X10.000002 Y0.0") == Kind::noise);
  CHECK(kind_of_texts("a 1.0000001\na 2.0\nb", "b\na 2.0000001\na 1.0") == Kind::reordered_noise);
  CHECK(kind_of_texts("count 1000000", "count 1000001") == Kind::changed);
  CHECK(kind_of_texts("id 12345678901234567890", "id 12345678901234567891") == Kind::changed);
  CHECK(kind_of_texts("version 1.2.3", "version 1.20.3") == Kind::changed);
  CHECK(kind_of_texts("due 2026-01-02", "due 2026-01-03") == Kind::changed);
  CHECK(kind_of_texts("1.5 2.5", "1.5 2.5 3.5") == Kind::changed);
  CHECK(kind_of_texts("loss 0.5", "loss nan") == Kind::changed);
  CHECK(kind_of_texts("a:\n  b: c", "a:\nb: c") == Kind::changed);
  CHECK(kind_of_texts("a\na\nb", "a\nb\nb") == Kind::changed);
}
