#include <iostream>

#include "bench.hpp"
#include "formats/load.hpp"

namespace ordito::bench {

void print(const std::string& work, const std::string& method, double seconds, std::size_t bytes) {
  std::cout << json_text({{"work", work}, {"method", method}, {"seconds", seconds}, {"bytes", bytes}}) << std::endl;
}

void check_near(const std::string& what, std::span<const float> got, std::span<const float> exact) {
  double squares = 0;
  for (const double x : exact) squares += x * x;
  const double allowed = 0.02 * std::sqrt(squares / static_cast<double>(exact.size()));
  std::size_t far = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) far += std::abs(got[i] - exact[i]) <= allowed ? 0 : 1;
  // Where faces cancel, an ordinary normal is rounding noise scaled to unit length, so a few may be anywhere.
  if (50 * far > exact.size()) fail("{}: {} of {} values are far from the exact ones", what, far, exact.size());
}

namespace {

void write_obj(const fs::path& path, const TriangleMesh& mesh) {
  write_file(path, [&](std::ostream& out) {
    const auto& [v, f] = mesh;
    for (std::size_t i = 0; i < v.size(); i += 3)
      out << fmt::format("v {:.9g} {:.9g} {:.9g}\n", v[i], v[i + 1], v[i + 2]);
    for (std::size_t i = 0; i < f.size(); i += 3)
      out << fmt::format("f {} {} {}\n", f[i] + 1, f[i + 1] + 1, f[i + 2] + 1);
  });
}

/// Subdivides the mesh once and four times, and writes small.obj and large.obj as needed.
void run(const fs::path& mesh, const fs::path& folder, const std::vector<std::string>& parts) {
  const auto wanted = [&](const char* part) { return std::count(parts.begin(), parts.end(), part) > 0; };
  const Input small = as_input(subdivided(formats::load_mesh(mesh).mesh));
  write_obj(folder / "small.obj", small.mesh);
  if (wanted("read")) bench_reading(folder / "small.obj");
  if (!wanted("cpu") && !wanted("gpu") && !wanted("memory")) return;
  const Input large = as_input(subdivided(subdivided(subdivided(small.mesh))));
  if (wanted("memory")) write_obj(folder / "large.obj", large.mesh);
  if (wanted("cpu")) bench_cpu(large);
  if (!wanted("gpu")) return;
#ifdef ORDITO_BENCH_GPU
  bench_gpu(small, large);
#else
  fail("this build has no CUDA support");
#endif
}

}  // namespace
}  // namespace ordito::bench

int main(int argc, char** argv) {
  try {
    if (argc < 4) ordito::fail("usage: ordito-bench MESH FOLDER [gpu] [cpu] [read] [memory]");
    ordito::bench::run(argv[1], argv[2], {argv + 3, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "ordito-bench: " << error.what() << '\n';
    return 2;
  }
}
