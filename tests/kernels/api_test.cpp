#include <oneapi/tbb/task_group.h>

#include <array>
#include <cfenv>
#include <future>
#include <ordito/ordito.hpp>

#include "harness.hpp"

namespace {

using namespace harness;

/// In float32 these add up to 0 in any order that takes 1 early.
constexpr std::array kCancelling{1e30F, 1.0F, 0.0F, -1e30F};

bool sums_exactly(const ordito::Options& options = {}) {
  const std::array<std::int32_t, 4> index{};
  float sum = -1;
  ordito::scatter(kCancelling, index, {&sum, 1}, options);
  return sum == 1;
}

}  // namespace

TEST_CASE("the public functions give the definitions' bits, from several threads at once") {
  const reference::Mesh torus = rough_torus(80);
  const auto upstream = std::span(torus.vertices).last(3000);
  const auto work = [&] {
    const ordito::Mesh mesh{torus.vertices, torus.faces};
    std::vector<float> areas(torus.vertices.size() / 3), normals(torus.vertices.size()), gradient(normals.size()),
        points(3000);
    ordito::vertex_areas(mesh, areas);
    ordito::normals(mesh, normals);
    std::vector<std::int32_t> faces(1000, -1);
    ordito::sample(mesh, 7, points, faces);
    ordito::gradient(mesh, 7, upstream, gradient);
    return std::vector{bits(ordito::volume(mesh)),
                       bits(ordito::area(mesh)),
                       bits(ordito::sum(torus.vertices)),
                       bits(areas),
                       bits(normals),
                       bits(points),
                       bits(gradient),
                       Bits(faces.begin(), faces.end())};
  };
  const std::vector<std::int32_t> faces = reference::sample_faces(torus, 1000, 7);
  const std::vector expected{bits(reference::volume(torus)),
                             bits(reference::area(torus)),
                             bits(reference::sum(torus.vertices)),
                             bits(reference::vertex_areas(torus)),
                             bits(reference::normals(torus)),
                             bits(reference::sample(torus, 1000, 7)),
                             bits(reference::gradient(torus, upstream, 7)),
                             Bits(faces.begin(), faces.end())};
  std::array<std::future<std::vector<Bits>>, 6> calls;
  for (auto& call : calls) call = std::async(std::launch::async, work);
  for (auto& call : calls) CHECK(call.get() == expected);
}

TEST_CASE("the mode is on by default; a scope overrides the process, and a call the scope") {
  CHECK(sums_exactly());
  {
    const ordito::DeterministicScope off(false);
    CHECK_FALSE(sums_exactly());
    CHECK(sums_exactly({.deterministic = true}));
    CHECK(std::async(std::launch::async, ordito::deterministic).get());
    {
      const ordito::DeterministicScope on(true);
      CHECK(sums_exactly());
    }
    CHECK_FALSE(ordito::deterministic());
  }
  CHECK(sums_exactly());
  ordito::set_deterministic(false);
  CHECK_FALSE(sums_exactly());
  ordito::set_deterministic(true);
}

TEST_CASE("a call from a cancelled task group still does all its work") {
  const std::vector<float> ones(1'000'000, 1);
  float sum = -1;
  tbb::task_group group;
  group.run([&] {
    group.cancel();
    sum = ordito::sum(ones);
  });
  group.wait();
  CHECK(sum == 1'000'000);
}

TEST_CASE("a scope does not reach the caller's other tasks") {
  const std::vector<float> ones(2'000'000, 1);
  std::atomic<int> leaks = 0;
  std::atomic<bool> done = false;
  on_threads(8, [&] {
    tbb::task_group group;
    group.run([&] {
      const ordito::DeterministicScope off(false);
      for (int i = 0; i < 1000; ++i) static_cast<void>(ordito::sum(ones));
      done = true;
    });
    while (!done) {
      for (int i = 0; i < 100; ++i) group.run([&] { leaks += ordito::deterministic() ? 0 : 1; });
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    group.wait();
  });
  CHECK(leaks == 0);
}

TEST_CASE("the caller's rounding direction changes nothing, and is left as it was") {
  const reference::Mesh torus = rough_torus(80);
  const Bits expected = bits(reference::sample(torus, 20'000, 1));
  std::vector<float> points(expected.size());
  std::fesetround(FE_UPWARD);
  ordito::sample({torus.vertices, torus.faces}, 1, points);
  const int direction = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(direction == FE_UPWARD);
  CHECK(bits(points) == expected);
}

TEST_CASE("scatter sums each column apart") {
  const std::array values{1.0F, 10.0F, 2.0F, 20.0F, 4.0F, 40.0F};
  std::vector<float> sums(6, -1);
  ordito::scatter(values, std::array{2, 0, 2}, sums);
  CHECK(sums == std::vector<float>{2, 20, 0, 0, 5, 50});
}

TEST_CASE("bad input is refused with its place") {
  std::vector<float> vertices{0, 0, 0, 1, 0, 0, 2, 0, 0};
  std::vector<float> out(3);
  const std::array faces{0, 1, 2, 0, 3, 1};
  const ordito::Mesh flat{vertices, std::span(faces).first(3)};
  CHECK_THROWS_WITH_AS((void)ordito::volume({vertices, faces}), "face 1 uses vertex 3, but there are 3 vertices",
                       ordito::Error);
  CHECK_THROWS_WITH(ordito::sample(flat, 1, out), "every face has zero area, so there is no surface to sample");
  CHECK_THROWS_WITH(ordito::normals(flat, out), "ordito::normals: the output has the wrong size");
  CHECK_THROWS_WITH(ordito::scatter(std::array{1.0F}, std::array{-1}, out), "index 0 is -1, but there are 3 groups");
  vertices[4] = NAN;
  CHECK_THROWS_WITH((void)ordito::area(flat), "vertex 1 has a coordinate that is not finite");
}

TEST_CASE("cumsum, a Topology and the backward passes, on values that are known") {
  std::array<float, 4> sums{};
  ordito::cumsum(kCancelling, sums);
  CHECK(sums == std::array{1e30F, 1e30F, 1e30F, 1.0F});

  const std::vector<float> corners{0, 0, 0, 6, 0, 0, 0, 2, 0, 0, 0, 3};
  const ordito::Topology topology(std::vector{0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3}, 4);
  CHECK(ordito::volume(topology.mesh(corners)) == 6);
  std::vector<float> gradient(corners.size());
  ordito::volume_backward(topology.mesh(corners), 1.0F, gradient);
  CHECK(gradient == std::vector<float>{-1, -3, -2, 1, 0, 0, 0, 3, 0, 0, 0, 2});
  CHECK_THROWS_AS(ordito::Topology(std::vector{0, 1, 4}, 4), ordito::Error);
}
