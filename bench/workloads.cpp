#include <chrono>

#include "arith/random.hpp"
#include "bench.hpp"
#include "ordito/exact/detail/float_bits.hpp"

namespace ordito::bench {

TriangleMesh subdivided(const TriangleMesh& mesh) {
  struct Edge {
    std::int32_t high, next;
  };
  TriangleMesh result{mesh.vertices, {}};
  result.faces.reserve(4 * mesh.faces.size());
  std::vector<std::int32_t> first_edge(mesh.vertex_count(), -1);
  std::vector<Edge> edges;
  const auto middle = [&](std::int32_t a, std::int32_t b) {
    const auto [low, high] = std::minmax(a, b);
    std::int32_t edge = first_edge[low];
    while (edge >= 0 && edges[edge].high != high) edge = edges[edge].next;
    if (edge < 0) {
      edge = static_cast<std::int32_t>(edges.size());
      edges.push_back({high, std::exchange(first_edge[low], edge)});
      for (std::size_t k = 0; k < 3; ++k) {
        result.vertices.push_back((mesh.vertices[std::size_t{3} * a + k] + mesh.vertices[std::size_t{3} * b + k]) / 2);
      }
    }
    return static_cast<std::int32_t>(mesh.vertex_count()) + edge;
  };
  for (std::size_t i = 0; i < mesh.faces.size(); i += 3) {
    const std::int32_t a = mesh.faces[i], b = mesh.faces[i + 1], c = mesh.faces[i + 2];
    const std::int32_t p = middle(a, b), q = middle(b, c), r = middle(c, a);
    result.faces.insert(result.faces.end(), {a, p, r, p, b, q, r, q, c, p, q, r});
  }
  return result;
}

Input as_input(TriangleMesh mesh) {
  Input input;
  input.mesh = std::move(mesh);
  return input;
}

void spread_over_all_exponents(std::vector<float>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const kernels::u64 random = kernels::mix(i + 1);
    const auto exponent = static_cast<kernels::u32>((random >> 32) % 240);
    values[i] = kernels::bit_cast<float>((static_cast<kernels::u32>(random) & 0x807fffff) | exponent << 23);
  }
}

void make_cancel(TriangleMesh& mesh) {
  const std::size_t half = mesh.face_count() / 2;
  for (std::size_t i = 0; i < 3 * half; ++i) mesh.faces[3 * half + i] = mesh.faces[i / 3 * 3 + 2 - i % 3];
}

double median_seconds(int runs, const std::function<double()>& timed) {
  for (int i = 0; i <= runs / 10; ++i) timed();
  std::vector<double> seconds(static_cast<std::size_t>(runs));
  std::generate(seconds.begin(), seconds.end(), timed);
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

double wall_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace ordito::bench
