// The mesh operations in float64, and the C++ sums of every type.
#include <cstring>
#include <map>
#include <ordito/ordito.hpp>

#include "harness.hpp"

namespace {

using namespace harness;
using DoubleMesh = reference::MeshOf<double>;
using Doubles = std::vector<double>;

constexpr std::size_t kFewSamples = 700;

bool same(const Doubles& a, const Doubles& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

Doubles result_of(Device& device, const char* name, const DoubleMesh& mesh, Mode mode = Mode::exact) {
  const auto vertices = device.upload(std::as_bytes(std::span(mesh.vertices)));
  const auto faces = device.upload(std::as_bytes(std::span(mesh.faces)));
  Job job;
  job.dtype = ordito::kernels::Dtype::float64;
  job.mesh = {vertices.get(), static_cast<const std::int32_t*>(faces.get()), mesh.vertices.size() / 3,
              mesh.faces.size() / 3};
  job.samples = kFewSamples;
  job.seed = 7;
  job.mode = mode;
  const auto& operation = ordito::kernels::operation_named(name);
  Doubles result(operation.shape(job).size());
  const auto out = device.allocate(result.size() * sizeof(double));
  job.out = out.get();
  device.run(operation, job);
  device.download(job.out, std::as_writable_bytes(std::span(result)));
  return result;
}

template <class Change>
DoubleMesh torus_with(const Change& change) {
  const reference::Mesh torus = rough_torus(23);
  DoubleMesh mesh{{}, torus.faces};
  for (const double x : torus.vertices) mesh.vertices.push_back(change(x / 3));
  return mesh;
}

/// Adds a right tetrahedron of volume x * y * z / 6.
DoubleMesh beside_tetrahedron(DoubleMesh mesh, double x, double y, double z) {
  const auto o = static_cast<std::int32_t>(mesh.vertices.size() / 3);
  mesh.vertices.insert(mesh.vertices.end(), {0, 0, 0, x, 0, 0, 0, y, 0, 0, 0, z});
  mesh.faces.insert(mesh.faces.end(), {o, o + 2, o + 1, o, o + 1, o + 3, o, o + 3, o + 2, o + 1, o + 2, o + 3});
  return mesh;
}

void check_meshes(Device& device) {
  Random random(3);
  const auto spread = [&](int most) {
    return torus_with([&](double x) { return std::ldexp(x, static_cast<int>(random() % (2 * most)) - most); });
  };
  const DoubleMesh plain = torus_with(std::identity{});
  for (const DoubleMesh& mesh : {plain, torus_with([](double x) { return x + 4649776.3; }), spread(200)}) {
    const Doubles points = reference::sample(mesh, kFewSamples, 7);
    const std::map<std::string, Doubles> expected{{"volume", {reference::volume(mesh)}},
                                                  {"area", {reference::area(mesh)}},
                                                  {"scatter", reference::vertex_areas(mesh)},
                                                  {"normals", reference::normals(mesh)},
                                                  {"sample", points},
                                                  {"gradient", reference::gradient(mesh, points, 7)}};
    for (const auto& named : expected) {
      INFO(named.first);
      CHECK(same(result_of(device, named.first.c_str(), mesh), named.second));
      if (mesh.vertices != plain.vertices) continue;
      const Doubles ordinary = result_of(device, named.first.c_str(), mesh, Mode::ordinary);
      CHECK(std::ranges::equal(ordinary, named.second, [](double a, double b) { return std::abs(a - b) < 1e-10; }));
    }
  }
  DoubleMesh cancelling = spread(900);
  const std::vector<std::int32_t> faces = cancelling.faces;
  cancelling.faces.insert(cancelling.faces.end(), faces.rbegin(), faces.rend());
  const DoubleMesh tie = beside_tetrahedron(beside_tetrahedron({}, 6, 1, 1), 6, 0x1p-53, 1);
  for (const DoubleMesh& mesh :
       {cancelling, spread(900), beside_tetrahedron(cancelling, 1e-107, 1e-107, 1e-107), tie,
        beside_tetrahedron(tie, 5e-324, 5e-324, 5e-324), beside_tetrahedron(tie, -1e-70, 1e-70, 1e-70),
        beside_tetrahedron({}, 1.7e308, 1.7e308, 5e-324), DoubleMesh{}})
    CHECK(same(result_of(device, "volume", mesh), {reference::volume(mesh)}));
}

}  // namespace

TEST_CASE("float64 meshes give the definitions' bits") {
  check_meshes(*ordito::kernels::open_cpu());
  check_meshes(*ordito::kernels::open_sim(1));
}

TEST_CASE("float64 meshes give the same bits on a GPU" * doctest::test_suite("gpu")) {
  if (has_gpu()) on_gpu(check_meshes);
}

TEST_CASE("the public functions take float64 meshes") {
  const DoubleMesh torus = torus_with([](double x) { return x + 5e5; });
  const ordito::f64::Mesh mesh{torus.vertices, torus.faces};
  Doubles normals(torus.vertices.size());
  ordito::normals(mesh, normals);
  CHECK(same(normals, reference::normals(torus)));
  CHECK(ordito::volume(mesh) == reference::volume(torus));
  const ordito_mesh plain{torus.vertices.data(), torus.faces.data(), std::ssize(normals) / 3,
                          std::ssize(torus.faces) / 3, ORDITO_FLOAT64};
  Doubles points(3 * kFewSamples);
  REQUIRE(ordito_sample(&plain, 7, kFewSamples, points.data(), nullptr, nullptr) == ORDITO_OK);
  CHECK(same(points, reference::sample(torus, kFewSamples, 7)));
  const DoubleMesh vast = beside_tetrahedron({}, 1e200, 1e200, 1);
  CHECK_THROWS_WITH(ordito::sample<double>({vast.vertices, vast.faces}, 7, points),
                    doctest::Contains("too large to sample"));
}

TEST_CASE("the C++ sums take every type, and braced arguments still mean float32") {
  const Doubles values{1e300, 1, -1e300, 0x1p-53, 0x1p-900};
  CHECK(ordito::sum(values) == 1 + 0x1p-52);
  Doubles sums{-1, 4};
  ordito::scatter_into(values, std::vector<std::int64_t>{0, 0, 0, 0, 1}, sums);
  CHECK(sums == Doubles{0x1p-53, 4});
  CHECK_THROWS_WITH(ordito::scatter_into(values, std::array{0, 0, 0, 0, 2}, sums),
                    "index 4 is 2, but there are 2 groups");
  ordito::sum_into(values, sums[1]);
  CHECK(sums == Doubles{0x1p-53, 5});
  // 2048 + 1 + 1, where float16 steps by 2.
  CHECK(ordito::sum(std::array<ordito::Float16, 3>{{{0x6800}, {0x3c00}, {0x3c00}}}).bits == 0x6801);

  const std::array floats{1.0F, 2.0F};
  const std::array index{0, 0};
  std::array out{0.0F};
  CHECK(ordito::sum({}) + ordito::sum({floats.data(), 2}) + ordito::sum(floats) + ordito::volume({}) == 6);
  ordito::scatter(floats, index, {out.data(), 1}, {.deterministic = false});
  CHECK(out[0] == 3);
}

TEST_CASE("faces may be of 64 bits, and a bad one is named as it is") {
  const DoubleMesh torus = torus_with(std::identity{});
  std::vector<std::int64_t> faces(torus.faces.begin(), torus.faces.end());
  const ordito::BasicMesh<double, std::int64_t> mesh{torus.vertices, faces};
  CHECK(ordito::volume(mesh) == reference::volume(torus));
  faces[4] = std::int64_t{1} << 32;
  CHECK_THROWS_WITH(static_cast<void>(ordito::volume(mesh)), doctest::Contains("face 1 uses vertex 4294967296"));
}

TEST_CASE("the mode means the same for every type") {
  const Doubles terms{0x1p53, 1, 1};
  const std::vector<std::int64_t> index{0, 0, 0};
  Doubles sums{2};
  ordito::scatter_into(terms, index, sums, {.deterministic = false});
  CHECK(sums[0] == 0x1p53 + 2);  // Added in turn, each 1 is lost.
  ordito::scatter(std::vector{0x1p53, 1.0, 1.0}, index, sums);
  CHECK(sums[0] == 0x1p53 + 2);
  ordito::scatter(terms, index, sums, {.deterministic = false});
  CHECK(sums[0] == 0x1p53);
  const std::vector<ordito::Bfloat16> halves{{0x4b80}, {0x3f80}, {0xcb80}};  // 2^24, 1 and -2^24
  std::vector<ordito::Bfloat16> total(1);
  ordito::scatter(halves, index, total, {.deterministic = false});
  CHECK(total[0].bits == 0);
  CHECK(ordito::sum(halves).bits == 0x3f80);
  CHECK_THROWS_AS(ordito::scatter(terms, std::vector{0, 1, 0}, sums, {.deterministic = false}), ordito::Error);
}
