// A damaged file is read as a valid mesh or refused with an Error. Under the sanitizers, nothing else may happen.
#include <doctest/doctest.h>

#include <numeric>
#include <set>
#include <sstream>

#include "base/digest.hpp"
#include "compare/compare.hpp"
#include "geometry/defects.hpp"
#include "mutated.hpp"

using namespace ordito;
using namespace writers;

namespace {

/// The pairs of positions that an odd number of sides join.
std::size_t open_edges(const TriangleMesh& mesh) {
  using Point = std::array<float, 3>;
  const auto point = [&](std::size_t corner) {
    const float* xyz = &mesh.vertices[3 * static_cast<std::size_t>(mesh.faces[corner])];
    return Point{xyz[0], xyz[1], xyz[2]};
  };
  std::set<std::pair<Point, Point>> odd;
  for (std::size_t i = 0; i < mesh.faces.size(); ++i) {
    const Point from = point(i);
    const Point to = point(i % 3 == 2 ? i - 2 : i + 1);
    if (from != to && odd.erase(std::minmax(from, to)) == 0) odd.insert(std::minmax(from, to));
  }
  return odd.size();
}

std::map<std::string, std::string> originals(Random& random) {
  auto files = in_every_format(random_mesh(random, 6), random);
  for (const char* name : {"gltf_node_transforms.gltf", "glb_strip_and_fans.glb", "ply_extra_lists.ply",
                           "ply_vertex_index.ply", "obj_concave_caps.obj", "obj_slashes_no_mtl.obj", "off_coff.off"}) {
    files[name] = Bytes(fs::path(TEST_DATA) / "inputs" / name).view();
  }
  return files;
}

}  // namespace

TEST_CASE("a mutated mesh is valid or refused") {
  Random random(1);
  for (const auto& file : originals(random)) {
    INFO(file.first);
    int accepted = 0;
    constexpr int kTries = 1500;
    for (int i = 0; i < kTries; ++i) {
      const std::string bytes = mutated(file.second, random);
      accepted += static_cast<int>(succeeds([&] {
        const TriangleMesh mesh = read(file.first, bytes);
        REQUIRE(std::all_of(mesh.vertices.begin(), mesh.vertices.end(), [](float x) { return std::isfinite(x); }));
        REQUIRE(
            std::all_of(mesh.faces.begin(), mesh.faces.end(), [&](std::size_t v) { return v < mesh.vertex_count(); }));
        REQUIRE(inspect<float>(mesh.vertices, mesh.faces).faults.open == open_edges(mesh));
      }));
      succeeds([&] {
        const auto details = [&](const std::string& text) {
          return parse(file.first, text, formats::Reading::details);
        };
        const Model model = details(bytes);
        REQUIRE(compare::compare_models(model, model, {}).kind == compare::Kind::metadata);
        static_cast<void>(compare::compare_models(model, details(file.second), tolerance_of_try(i), true));
      });
    }
    CHECK(accepted > 0);
    CHECK(accepted < kTries);
  }
}

TEST_CASE("a file that says how long it is is refused at every shorter length") {
  Random random(2);
  auto files = in_every_format(random_mesh(random, 5), random);
  for (const char* name : {"little.ply", "big.PLY", "binary.stl", "text.stl", "a.glb"}) {
    for (std::size_t size = 0; size < files[name].size(); ++size) {
      INFO(std::string(name), " cut to ", size);
      CHECK_THROWS_AS((void)read(name, files[name].substr(0, size)), Error);
    }
  }
  const std::string packed = gzipped(files["a.obj"]);
  for (std::size_t size = 0; size < packed.size(); ++size)
    CHECK_THROWS_AS((void)gunzipped(packed.substr(0, size)), Error);
}

TEST_CASE("a mutated array or text is read whole or refused") {
  Random random(3);
  std::ostringstream out;
  formats::write_npy(out, kernels::Dtype::float32, bytes_of(std::vector<float>(12, 1.5F)), {2, 3, 2});
  const std::string text = "step 3: loss -1.5e-3 at 2026-01-02T03:04:05.6, v1.2.3\n  .5\t+7\r\n";
  for (int i = 0; i < 5000; ++i) {
    succeeds([&] {
      const Tensor tensor = parse_npy(mutated(out.str(), random));
      REQUIRE(std::reduce(tensor.shape.begin(), tensor.shape.end(), std::size_t{1}, std::multiplies{}) ==
              tensor.size());
      REQUIRE(compare::compare_tensors(tensor, tensor, {}, compare::RowOrder::free).kind == compare::Kind::metadata);
    });
    const std::string other = mutated(text, random);
    REQUIRE(compare::compare_texts(other, other + "\n", {}, {}).kind == compare::Kind::metadata);
    static_cast<void>(compare::compare_texts(text, other, {}, {"", true}));
  }
}
