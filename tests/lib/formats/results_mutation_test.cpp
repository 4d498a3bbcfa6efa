// The same for the files of pipelines: checkpoints, simulations, CAD and scans. HDF5's own parser is not ours to test.
#include <doctest/doctest.h>

#include "compare/compare.hpp"
#include "mutated.hpp"

using namespace ordito;
using namespace writers;

namespace {

Content content_of(const fs::path& name, const std::string& bytes) {
  return formats::read({Bytes::owning(bytes), name, formats::Reading::details});
}

std::map<fs::path, std::string> written_files() {
  std::map<fs::path, std::string> files;
  const fs::path folder = fs::path(TEST_DATA) / "formats";
  for (const fs::path& name : files_under(folder)) {
    if (formats::strictness_of(name) != formats::Strictness::nothing && name.extension() != ".nc")
      files[name] = Bytes(folder / name).view();
  }
  return files;
}

/// A comparison uses its contents up. The damaged file is read first, so that a refusal costs one reading.
compare::Kind kind_between(const fs::path& name, Content damaged, const std::string& other, std::size_t number) {
  Content second = content_of(name, other);
  return compare::compare_contents(damaged, second, tolerance_of_try(number), true).kind;
}

}  // namespace

TEST_CASE("a mutated result is compared or refused") {
  constexpr int kTries = 400;
  Random random(4);
  const auto files = written_files();
  REQUIRE(files.size() > 25);
  for (const auto& file : files) {
    INFO(file.first.string());
    int accepted = 0;
    for (int i = 0; i < kTries; ++i) {
      const std::string bytes = mutated(file.second, random);
      accepted += static_cast<int>(succeeds([&] {
        if (Content read = content_of(file.first, bytes); !std::holds_alternative<Opaque>(read.value))
          REQUIRE(kind_between(file.first, std::move(read), bytes, i) == compare::Kind::metadata);
        static_cast<void>(kind_between(file.first, content_of(file.first, bytes), file.second, i));
      }));
      if (!formats::may_hold_surface(file.first)) continue;
      succeeds([&] {
        const TriangleMesh mesh = read(file.first, bytes);
        REQUIRE(
            std::all_of(mesh.faces.begin(), mesh.faces.end(), [&](std::size_t v) { return v < mesh.vertex_count(); }));
      });
    }
    CHECK(accepted > 0);
    CHECK(accepted < kTries);
  }
}

TEST_CASE("a result that is cut anywhere is refused or changed") {
  for (const auto& file : written_files()) {
    // The last bytes of a text may be a line's end or a number's zeros, and those of VTK the range of an array.
    const std::size_t end = file.first.extension() == ".vtk" ? file.second.rfind("METADATA") : file.second.size();
    for (std::size_t size = 0; size + 12 < end; size += 1 + file.second.size() / 300) {
      INFO(file.first.string(), " cut to ", size);
      compare::Kind kind = compare::Kind::changed;
      succeeds([&] {
        kind = kind_between(file.first, content_of(file.first, file.second.substr(0, size)), file.second, size);
      });
      CHECK(kind == compare::Kind::changed);
    }
  }
}
