#include "case.hpp"
#include "gpu_peers.hpp"

namespace ordito::bench {
namespace {

constexpr int kRuns = 31;

void time_if_there(Case& work, const std::string& method, const Timed& peer) {
  if (peer) work.time_peer(kRuns, method, peer);
}

void bench_mesh(kernels::Device& gpu, const std::string& size, const Input& input) {
  const std::size_t bytes = (input.mesh.vertices.size() + input.mesh.faces.size()) * sizeof(float);
  print("upload, " + size, "ordito",
        median_seconds(3, [&] { return wall_seconds([&] { const audit::Resident resident(gpu, input); }); }), bytes);
  {
    Case volume("volume, " + size, "volume", input, gpu);
    volume.time_exact(kRuns);
    volume.time_ordinary(kRuns, "block atomics");
    volume.time_peer(kRuns, "block atomics", volume_by_block_atomics(volume.where()));
    time_if_there(volume, "CUB gpu_to_gpu", cub_gpu_to_gpu(volume.where()));
  }
  const auto time_hard_volume = [&](const char* name, const auto& change) {
    Input hard = input;
    change(hard.mesh);
    Case("volume, " + size, "volume", hard, gpu).time_exact(kRuns, name);
  };
  time_hard_volume("hard: far from the origin", [](TriangleMesh& mesh) {
    for (float& x : mesh.vertices) x += 100;
  });
  time_hard_volume("hard: cancels to zero", make_cancel);
  time_hard_volume("hard: every exponent", [](TriangleMesh& mesh) { spread_over_all_exponents(mesh.vertices); });

  for (const auto& [operation, peer] : {std::pair{"sample", "float scan and search"},
                                        {"scatter", "atomicAdd"},
                                        {"area", "block atomics"},
                                        {"normals", "atomicAdd"},
                                        {"gradient", "atomicAdd"}}) {
    const bool corners = std::string_view(operation) == "scatter";
    Case work(fmt::format("{}, {}", corners ? "corners" : operation, size), operation, input, gpu);
    work.time_exact(kRuns);
    work.time_ordinary(kRuns, peer);
    if (corners) work.time_peer(kRuns, "sort and reduce", scatter_by_sorting(work.where()));
  }
}

void bench_sum(kernels::Device& gpu) {
  Input input = audit::random_input(std::size_t{1} << 28, 1, 1);
  input.index = {};
  {
    Case sum("sum, 2^28", "sum", input, gpu);
    sum.time_exact(kRuns);
    sum.time_ordinary(kRuns, "float sum");
    sum.time_peer(kRuns, "float sum", cub_sum(sum.where()));
    time_if_there(sum, "CUB gpu_to_gpu", cub_gpu_to_gpu(sum.where()));
  }
  spread_over_all_exponents(input.values);
  Case("sum, 2^28", "sum", input, gpu).time_exact(kRuns, "hard: every exponent");
}

void bench_groups(kernels::Device& gpu, const std::string& work, std::size_t count, std::size_t groups) {
  const Input input = audit::random_input(count, groups, 1);
  Case usual(work, "scatter", input, gpu);
  usual.time_exact(kRuns);
  usual.time_ordinary(kRuns, "atomicAdd");
  time_if_there(usual, "shared atomics", scatter_by_shared_atomics(usual.where()));
  usual.time_peer(kRuns, "sort and reduce", scatter_by_sorting(usual.where()));

  Input hard = input;
  spread_over_all_exponents(hard.values);
  Case(work, "scatter", hard, gpu).time_exact(kRuns, "hard: every exponent");
  std::fill(hard.index.begin(), hard.index.end(), 3);
  Case(work, "scatter", hard, gpu).time_exact(kRuns, "hard: every exponent, one group");
  hard.values = input.values;
  Case(work, "scatter", hard, gpu).time_exact(kRuns, "hard: one group");
}

}  // namespace

void bench_gpu(const Input& small, const Input& large) {
  constexpr std::size_t kCopyBytes = std::size_t{1} << 31;
  const auto gpu = kernels::open_cuda(0);
  print("copy", "cudaMemcpy", median_seconds(kRuns, device_copy(kCopyBytes)), 2 * kCopyBytes);
  bench_mesh(*gpu, "small", small);
  bench_mesh(*gpu, "large", large);
  bench_sum(*gpu);
  bench_groups(*gpu, "200k into 16", 200'000, 16);
  bench_groups(*gpu, "10M into 1,000", 10'000'000, 1000);
  bench_groups(*gpu, "10M into 1M", 10'000'000, 1'000'000);
}

}  // namespace ordito::bench
