#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>

#include "case.hpp"
#include "formats/load.hpp"
#include "plain_loops.hpp"

namespace ordito::bench {
namespace {

constexpr int kCpuRuns = 11;

std::vector<int> thread_counts() {
  const int cores = tbb::this_task_arena::max_concurrency();
  std::vector<int> counts;
  for (int threads = 1; threads < cores; threads *= 4) counts.push_back(threads);
  counts.push_back(cores);
  return counts;
}

/// The seconds to add up `loop(begin, count)` over blocks.
template <class Loop>
double time_loop(std::size_t count, float& out, const Loop& loop) {
  return wall_seconds([&] {
    out = tbb::parallel_deterministic_reduce(
        tbb::blocked_range<std::size_t>(0, count, 1 << 16), 0.0F,
        [&](const auto& range, float sum) { return sum + loop(range.begin(), range.size()); }, std::plus{});
  });
}

void bench_on_threads(int threads, const Input& mesh, const Input& values) {
  const auto cpu = kernels::open_cpu();
  const auto named = [&](const char* work) { return fmt::format("cpu {}, {} threads", work, threads); };

  Case volume(named("volume, large"), "volume", mesh, *cpu);
  volume.time_exact(kCpuRuns);
  volume.time_ordinary(kCpuRuns, "our mode off");
  volume.time_peer(kCpuRuns, "plain float loop", [&] {
    return time_loop(mesh.mesh.face_count(), *volume.where().out_as<float>(),
                     [&](std::size_t begin, std::size_t count) {
                       return plain_determinants(mesh.mesh.vertices.data(), &mesh.mesh.faces[3 * begin], count) / 6;
                     });
  });

  Case sum(named("sum, 52M"), "sum", values, *cpu);
  sum.time_exact(kCpuRuns);
  sum.time_ordinary(kCpuRuns, "our mode off");
  sum.time_peer(kCpuRuns, "plain float loop", [&] {
    return time_loop(values.rows, *sum.where().out_as<float>(),
                     [&](std::size_t begin, std::size_t count) { return plain_sum(&values.values[begin], count); });
  });

  if (threads > 1 && threads < tbb::info::default_concurrency()) return;
  for (const auto& [work, input] : {std::pair{"52M into 1,000", &values}, {"corners, large", &mesh}}) {
    Case scatter(named(work), "scatter", *input, *cpu);
    scatter.time_exact(3);
    scatter.time_ordinary(3, "our mode off");
  }
}

}  // namespace

void bench_cpu(const Input& large) {
  const Input values = audit::random_input(52'000'000, 1000, 1);
  for (const int threads : thread_counts())
    tbb::task_arena(threads).execute([&] { bench_on_threads(threads, large, values); });
}

void bench_reading(const fs::path& obj) {
  const TriangleMesh expected = formats::load_mesh(obj).mesh;
  const auto time_load = [&](formats::ObjReader reader) {
    return median_seconds(kCpuRuns, [&] {
      formats::LoadedMesh loaded;
      const double seconds = wall_seconds([&] { loaded = formats::load_mesh(obj, reader); });
      if (loaded.mesh.faces != expected.faces) fail("the readers disagree on the faces");
      check_near("a reader's vertices", loaded.mesh.vertices, expected.vertices);
      return seconds;
    });
  };
  const double peer = time_load(formats::ObjReader::tinyobjloader);
  for (const int threads : thread_counts()) {
    const std::string work = fmt::format("load OBJ, {} threads", threads);
    print(work, "ordito", tbb::task_arena(threads).execute([&] { return time_load(formats::ObjReader::ordito); }),
          fs::file_size(obj));
    print(work, "tinyobjloader", peer, fs::file_size(obj));
  }
}

}  // namespace ordito::bench
