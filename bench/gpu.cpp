#include "case.hpp"
#include "gpu_peers.hpp"

namespace ordito::bench {
namespace {

constexpr int kRuns = 31;
constexpr const char* kChecked = "hard: checking its input";

void time_if_there(Case& work, const std::string& method, const Timed& peer) {
  if (peer) work.time_peer(kRuns, method, peer);
}

void bench_mesh(kernels::Device& gpu, const std::string& size, const Input& input) {
  const std::size_t bytes = (input.mesh.vertices.size() + input.mesh.faces.size()) * sizeof(float);
  print("upload, " + size, "ordito",
        median_seconds(3, [&] { return wall_seconds([&] { const audit::Resident resident(gpu, input); }); }), bytes);
  {
    Case volume("volume, " + size, "volume", input, gpu, device_seconds);
    volume.time_exact(kRuns);
    volume.time_exact(kRuns, kChecked, true);
    volume.time_ordinary(kRuns, "our block atomics");
    volume.time_peer(kRuns, "our block atomics", volume_by_block_atomics(volume.where()));
    time_if_there(volume, "CUB gpu_to_gpu", cub_gpu_to_gpu(volume.where()));
  }
  const auto time_hard_volume = [&](const char* name, const auto& change) {
    Input hard = input;
    change(hard.mesh);
    Case("volume, " + size, "volume", hard, gpu, device_seconds).time_exact(kRuns, name);
  };
  time_hard_volume("hard: far from the origin", [](TriangleMesh& mesh) {
    for (float& x : mesh.vertices) x += 100;
  });
  time_hard_volume("hard: cancels to zero", make_cancel);
  time_hard_volume("hard: every exponent", [](TriangleMesh& mesh) { spread_over_all_exponents(mesh.vertices); });

  for (const auto& [operation, peer] : {std::pair{"sample", "our float scan and search"},
                                        {"scatter", "our atomicAdd"},
                                        {"area", "our block atomics"},
                                        {"normals", "our atomicAdd"},
                                        {"gradient", "our atomicAdd"}}) {
    const bool corners = std::string_view(operation) == "scatter";
    Case work(fmt::format("{}, {}", corners ? "corners" : operation, size), operation, input, gpu, device_seconds);
    work.time_exact(kRuns);
    work.time_exact(kRuns, kChecked, true);
    work.time_ordinary(kRuns, peer);
    if (corners) work.time_peer(kRuns, "sort and reduce", scatter_by_sorting(work.where()));
    if (!corners && std::string_view(operation) != "normals") continue;
    const MadeTopology made = topology_of(work.where());
    print("making a Topology, " + size, "ordito", made.seconds, 0);
    work.time_with_topology(kRuns, fmt::format("{} by Topology, {}", corners ? "corners" : operation, size),
                            made.topology);
    work.time_ordinary(kRuns, peer);
    work.time_peer(kRuns, "our float32 gather", gather_in_float32(work.where(), made, corners ? 1 : 3));
  }
}

void bench_sum(kernels::Device& gpu) {
  Input input = audit::random_input(std::size_t{1} << 28, 1, 1);
  input.index = {};
  {
    Case sum("sum, 2^28", "sum", input, gpu, device_seconds);
    sum.time_exact(kRuns);
    sum.time_ordinary(kRuns, "our block atomics");
    sum.time_peer(kRuns, "CUB", cub_sum(sum.where()));
    time_if_there(sum, "CUB gpu_to_gpu", cub_gpu_to_gpu(sum.where()));
  }
  spread_over_all_exponents(input.values);
  Case("sum, 2^28", "sum", input, gpu, device_seconds).time_exact(kRuns, "hard: every exponent");
}

void time_beside_cub(const std::string& work, const TypedSums& sums, std::size_t bytes) {
  print(work, "ordito", median_seconds(kRuns, sums.ours), bytes);
  const float exact = sums.result();
  print(work, "CUB", median_seconds(kRuns, sums.cub), bytes);
  check_near(work, std::array{sums.result()}, std::array{exact});
}

void bench_types() {
  constexpr std::size_t kBytes = std::size_t{1} << 30;
  constexpr std::size_t kScanned = std::size_t{1} << 26;
  time_beside_cub("sum of 1 GB, float16", typed_sums(ORDITO_FLOAT16, kBytes), kBytes);
  time_beside_cub("sum of 1 GB, bfloat16", typed_sums(ORDITO_BFLOAT16, kBytes), kBytes);
  time_beside_cub("sum of 1 GB, float64", typed_sums(ORDITO_FLOAT64, kBytes), kBytes);
  time_beside_cub("cumsum of 2^26, float32", typed_scans(ORDITO_FLOAT32, kScanned), 0);
  time_beside_cub("cumsum of 2^26, float64", typed_scans(ORDITO_FLOAT64, kScanned), 0);
}

void bench_groups(kernels::Device& gpu, const std::string& work, std::size_t count, std::size_t groups) {
  const Input input = audit::random_input(count, groups, 1);
  Case usual(work, "scatter", input, gpu, device_seconds);
  usual.time_exact(kRuns);
  usual.time_exact(kRuns, kChecked, true);
  usual.time_ordinary(kRuns, "our atomicAdd");
  time_if_there(usual, "our shared atomics", scatter_by_shared_atomics(usual.where()));
  usual.time_peer(kRuns, "sort and reduce", scatter_by_sorting(usual.where()));

  Input hard = input;
  spread_over_all_exponents(hard.values);
  Case(work, "scatter", hard, gpu, device_seconds).time_exact(kRuns, "hard: every exponent");
  std::fill(hard.index.begin(), hard.index.end(), 3);
  Case(work, "scatter", hard, gpu, device_seconds).time_exact(kRuns, "hard: every exponent, one group");
  hard.values = input.values;
  Case(work, "scatter", hard, gpu, device_seconds).time_exact(kRuns, "hard: one group");
}

}  // namespace

void bench_gpu(const Input& small, const Input& large) {
  constexpr std::size_t kCopyBytes = std::size_t{1} << 31;
  const auto gpu = kernels::open_cuda(0);
  print("copy", "cudaMemcpy", median_seconds(kRuns, device_copy(kCopyBytes)), 2 * kCopyBytes);
  bench_mesh(*gpu, "small", small);
  bench_mesh(*gpu, "large", large);
  bench_sum(*gpu);
  bench_types();
  bench_groups(*gpu, "200k into 16", 200'000, 16);
  bench_groups(*gpu, "10M into 1,000", 10'000'000, 1000);
  bench_groups(*gpu, "10M into 1M", 10'000'000, 1'000'000);
}

}  // namespace ordito::bench
