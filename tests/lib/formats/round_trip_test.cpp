#include <doctest/doctest.h>

#include <sstream>

#include "base/digest.hpp"
#include "compare/compare.hpp"
#include "formats/scanner.hpp"
#include "writers.hpp"

using namespace ordito;
using namespace writers;

TEST_CASE("the same geometry gives the same bits in every format, however it is spelled") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const TriangleMesh mesh = random_mesh(random, 1 + seed);
    for (const auto& file : in_every_format(mesh, random)) {
      INFO(file.first);
      const TriangleMesh back = read(file.first, gunzipped(gzipped(file.second)));
      CHECK(back.faces == mesh.faces);
      CHECK((bytes_of(back.vertices) == bytes_of(mesh.vertices)));
    }
  }
}

TEST_CASE("an OBJ of many pieces reads as one, and an error in it has its true line") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    Random random(seed);
    const TriangleMesh mesh = random_mesh(random, 30'000);
    const std::string text = as_obj(mesh, random);
    REQUIRE(text.size() > 1'500'000);
    const TriangleMesh back = read("a.obj", text);
    CHECK((back.faces == mesh.faces));
    CHECK((bytes_of(back.vertices) == bytes_of(mesh.vertices)));

    const auto lines = std::max(std::count(text.begin(), text.end(), '\n'), std::count(text.begin(), text.end(), '\r'));
    for (const char* corner : {"999999", "-999999", "0", "4294967297", "18446744073709551617"}) {
      CHECK_THROWS_WITH((void)read("a.obj", text + "\nf 1 2 " + corner + "\n"),
                        doctest::Contains(fmt::format("line {}: vertex index", lines + 2).c_str()));
    }
  }
}

TEST_CASE("the file format alone is metadata") {
  Random random(3);
  auto files = in_every_format(random_mesh(random, 40), random);
  files.erase("a.obj");  // It has a normal and a texture coordinate more.
  for (const auto& file : files) {
    INFO(file.first);
    const auto result = compare::compare_models(parse("little.ply", files["little.ply"], formats::Reading::details),
                                                parse(file.first, file.second, formats::Reading::details), {});
    CHECK(result.kind == compare::Kind::metadata);
  }
}

TEST_CASE("a whole number of any length ends at the first byte that is not a digit") {
  Random random(4);
  for (std::int64_t limit = 10; limit <= 1'000'000'000'000; limit *= 10) {
    for (int byte = 0; byte < 256; ++byte) {
      if (byte >= '0' && byte <= '9') continue;
      const auto written = static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(limit));
      const std::string rest = static_cast<char>(byte) + std::string(random() % 9, '7');
      const std::string text = std::string(random() % 2, '0') + std::to_string(written) + rest;
      formats::Scanner scanner(text);
      std::int64_t value = -1;
      CHECK(scanner.take_integer(value));
      CHECK(value == written);
      CHECK(scanner.remaining() == rest.size());
    }
  }
}

TEST_CASE("decimal text is rounded once") {
  const auto x_of = [](const std::string& number) {
    return std::bit_cast<std::uint32_t>(read("a.obj", "v " + number + " 0 0\nf 1 1 1").vertices[0]);
  };
  CHECK(x_of("1.000000059604644775390625") == 0x3f800000);  // 1 + 2^-24, a tie
  CHECK(x_of("1.0000000596046447753906250000000000000001") == 0x3f800001);
  CHECK(x_of("7.1e-46") == 1);
  CHECK(x_of("3.4028235677973366e38") == 0x7f7fffff);
  for (const char* bad : {"3.5e38", "1.#QNAN", "-1.#INF00", "1,5", "1.5.2", "0x10", "+-1", "1e", "", "#"}) {
    INFO(std::string(bad));
    CHECK_THROWS_WITH(x_of(bad), doctest::Contains("line 1: a coordinate"));
  }
}

TEST_CASE("tinyobjloader agrees with our reader on a plain file") {
  Random random(9);
  std::string text;
  for (int i = 0; i < 300; ++i)
    text += fmt::format("v {}.25 -{}.5 {}\n", random() % 999, random() % 999, random() % 999);
  for (int i = 0; i < 500; ++i)
    text += fmt::format("f {} {} -{}\n", 1 + random() % 300, 1 + random() % 300, 1 + random() % 300);
  const Model theirs = formats::read_model(
      {Bytes::owning(text), "a.obj", formats::Reading::geometry, formats::ObjReader::tinyobjloader});
  const TriangleMesh ours = read("a.obj", text);
  CHECK(theirs.positions == ours.vertices);
  CHECK(theirs.faces.corners == ours.faces);
}

TEST_CASE("an array reads back as it was written") {
  const std::vector<float> values{1.5F, -0.0F, 1e-45F, 3e38F, 7, 8};
  std::ostringstream out;
  formats::write_npy(out, kernels::Dtype::float32, bytes_of(values), {2, 3});
  const Tensor file = parse_npy(out.str());
  Rounding rounding;
  CHECK(file.shape == std::vector<std::size_t>{2, 3});
  CHECK((bytes_of(file.floats(rounding)) == bytes_of(values)));
  CHECK(rounding.count == 0);
}

TEST_CASE("gzip members are joined, and a bomb is refused") {
  CHECK(gunzipped(gzipped("one ") + gzipped("two")) == "one two");
  const std::string member = gzipped(std::string(std::size_t{8} << 20, ' '));
  std::string bomb;
  for (int i = 0; i < 2000; ++i) bomb += member;
  CHECK_THROWS_WITH((void)gunzipped(bomb), doctest::Contains("past the limit"));
}
