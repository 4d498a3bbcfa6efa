#include <map>
#include <numeric>
#include <set>

#include "harness.hpp"

namespace {

using namespace harness;
using reference::Mesh;

constexpr std::size_t kSamples = 9000;
constexpr std::uint64_t kSeed = 0x123456789abcdef;

Job sampling(Mode mode = Mode::exact) {
  Job job;
  job.samples = kSamples;
  job.seed = kSeed;
  job.mode = mode;
  return job;
}

/// A right tetrahedron of volume x * y * z / 6, added to a mesh.
Mesh with_tetrahedron(Mesh mesh, float x, float y, float z) {
  const auto o = static_cast<std::int32_t>(mesh.vertices.size() / 3);
  mesh.vertices.insert(mesh.vertices.end(), {0, 0, 0, x, 0, 0, 0, y, 0, 0, 0, z});
  mesh.faces.insert(mesh.faces.end(), {o, o + 2, o + 1, o, o + 1, o + 3, o, o + 3, o + 2, o + 1, o + 2, o + 3});
  return mesh;
}

std::map<std::string, Mesh> hard_meshes() {
  const Mesh torus = rough_torus(67);
  const auto mapped = [&](const auto& change) {
    Mesh mesh = torus;
    for (float& x : mesh.vertices) x = change(x);
    return mesh;
  };
  Random random(1);
  std::map<std::string, Mesh> meshes{
      {"as it is", torus},
      {"with more faces than one thread takes", rough_torus(190)},
      {"far from the origin", mapped([](float x) { return x + 50'000; })},
      {"tiny", mapped([](float x) { return x * 1e-15F; })},
      {"with subnormal areas", mapped([](float x) { return x * -1e-20F; })},
      {"huge", mapped([](float x) { return x * 1e15F; })},
      {"with every exponent", mapped([&](float) { return random_float(random, 0, 168); })},
      {"of one face", {{1, 2, 3, 4, 5, 7, -1, 0, 2}, {0, 1, 2}}}};
  Mesh& cancelling = meshes["cancelling"] = torus;
  cancelling.faces.insert(cancelling.faces.end(), torus.faces.rbegin(), torus.faces.rend());
  meshes["cancelling but for a speck"] = with_tetrahedron(cancelling, 1e-12F, 1e-12F, 1e-12F);
  return meshes;
}

template <class OnDevices>
void check_hard_meshes(const OnDevices& on_devices) {
  for (const auto& named : hard_meshes()) {
    INFO(named.first);
    const Mesh& mesh = named.second;
    const std::map<std::string, Bits> expected{
        {"volume", bits(reference::volume(mesh))},
        {"area", bits(reference::area(mesh))},
        {"scatter", bits(reference::vertex_areas(mesh))},
        {"normals", bits(reference::normals(mesh))},
        {"sample", bits(reference::sample(mesh, kSamples, kSeed))},
        {"gradient", bits(reference::gradient(mesh, reference::sample(mesh, kSamples, kSeed), kSeed))}};
    for (const auto* operation : ordito::kernels::operations()) {
      if (!operation->on_mesh) continue;
      INFO(std::string(operation->name));
      on_devices([&](Device& device) {
        CHECK(run(device, operation->name, mesh, sampling()) == expected.at(operation->name));
      });
    }
  }
}

/// 1 + 2^-24 lies midway between two floats, where no estimate can decide and the exact sum must.
template <class OnDevices>
void check_volume_ties(const OnDevices& on_devices) {
  const Mesh tie = with_tetrahedron(with_tetrahedron({}, 1, 2, 3), 0x1p-24F, 2, 3);
  on_devices([&](Device& device) {
    CHECK(run(device, "volume", tie) == Bits{0x3f800000});
    CHECK(run(device, "volume", with_tetrahedron(tie, 0x1p-149F, 0x1p-149F, 0x1p-149F)) == Bits{0x3f800001});
    CHECK(run(device, "volume", with_tetrahedron({}, 0x1p-149F, 1, 3)) == Bits{0});
    CHECK(run(device, "volume", with_tetrahedron({}, 0x1p-149F, 3, 3)) == Bits{2});
    CHECK(run(device, "volume", with_tetrahedron({}, 3e38F, 3e38F, -3e38F)) == Bits{0xff800000});
    CHECK(run(device, "volume", Mesh{}) == Bits{0});
  });
}

void check_ordinary_is_near(Device& device) {
  const Mesh mesh = rough_torus(67);
  for (const char* name : {"volume", "area", "scatter", "normals"}) {
    INFO(std::string(name));
    const Bits exact = run(device, name, mesh);
    const Bits ordinary = run(device, name, mesh, sampling(Mode::ordinary));
    float worst = 0;
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const auto x = std::bit_cast<float>(exact[i]);
      worst = std::max(worst, std::abs(std::bit_cast<float>(ordinary[i]) - x) / (1 + std::abs(x)));
    }
    CHECK(worst < 1e-4);
  }
  const Bits exact = run(device, "sample", mesh, sampling());
  const Bits ordinary = run(device, "sample", mesh, sampling(Mode::ordinary));
  CHECK(std::inner_product(exact.begin(), exact.end(), ordinary.begin(), 0U, std::plus{}, std::equal_to{}) >
        exact.size() * 9 / 10);
}

}  // namespace

TEST_CASE("every operation gives its definition's bits on every thread count, instruction set and arrival order") {
  check_hard_meshes([](const auto& check) { on_host_devices(check); });
}

TEST_CASE("a volume at or beside a tie is rounded once") {
  check_volume_ties([](const auto& check) { on_host_devices(check); });
}

TEST_CASE("every operation gives its definition's bits on the GPU" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  check_hard_meshes([](const auto& check) { on_gpu(check); });
  check_volume_ties([](const auto& check) { on_gpu(check); });
  on_gpu(check_ordinary_is_near);
}

TEST_CASE("the volume of a mesh too large for the GPU's cache has its definition's bits" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const Mesh mesh = rough_torus(900);
  const Bits expected = bits(reference::volume(mesh));
  on_gpu([&](Device& device) { CHECK(run(device, "volume", mesh) == expected); });
}

TEST_CASE("a GPU that merges corners and shares FloatSums gives the cpu's bits" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const Mesh torus = rough_torus(1251);
  std::vector<Mesh> meshes(5, torus);
  Random random(1);
  for (float& x : meshes[1].vertices) x = random_float(random, 97, 127);
  for (std::size_t i = 0; i < torus.vertices.size(); i += 50) meshes[2].vertices[i] *= i % 70'000 == 0 ? 1e37F : 1e6F;
  for (std::size_t i = 0; i < torus.faces.size(); i += 3) meshes[3].faces[i] = 4'000'000 / 3 + 99'999;
  std::ranges::shuffle(meshes[4].faces, random);
  for (const Mesh& mesh : meshes) {
    for (const char* name : {"scatter", "normals"}) {
      const Bits expected = run(*ordito::kernels::open_cpu(), name, mesh);
      on_gpu([&](Device& gpu) { CHECK((run(gpu, name, mesh) == expected)); });
    }
  }
}

TEST_CASE("with the mode off, results are near the exact ones") { on_host_devices(check_ordinary_is_near); }

TEST_CASE("with the mode off, the cpu repeats on every thread count and instruction set, and sim does not") {
  const Mesh mesh = rough_torus(190);
  for (const auto* operation : ordito::kernels::operations()) {
    if (!operation->on_mesh) continue;
    INFO(std::string(operation->name));
    std::set<Bits> on_cpu;
    std::set<Bits> on_sim;
    on_host_devices([&](Device& device) {
      for (int i = 0; i < (device.info().simulated ? 4 : 1); ++i) {
        (device.info().simulated ? on_sim : on_cpu)
            .insert(run(device, operation->name, mesh, sampling(Mode::ordinary)));
      }
    });
    CHECK(on_cpu.size() == 1);
    CHECK(on_sim.size() > 1);
  }
}

TEST_CASE("a float32 running sum starves the small faces after a large one, and the exact one does not") {
  Mesh mesh{{0, 0, 0, 16384, 0, 0, 0, 16384, 0, 1, 0, 0, 0, 1, 0}, {0, 1, 2}};
  for (int i = 0; i < 10; ++i) mesh.faces.insert(mesh.faces.end(), {0, 3, 4, 0, 0, 3});
  Job job = sampling(Mode::ordinary);
  job.mesh = {mesh.vertices.data(), mesh.faces.data(), 5, 21};
  CHECK(ordito::kernels::open_cpu()->unreachable_faces(job) == 10);
  job.mode = Mode::exact;
  CHECK(ordito::kernels::open_cpu()->unreachable_faces(job) == 0);
}
