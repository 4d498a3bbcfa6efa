#include "diff/compare_files.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include "base/names.hpp"
#include "compare/compare.hpp"
#include "formats/gzip.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;

struct File {
  explicit File(const fs::path& name)
      : stored(at_place(name, [&] { return Bytes(name); })),
        source(at_place(name, [&] { return formats::unpacked(stored); }), name, formats::Reading::details) {}

  [[nodiscard]] std::string side_files() const {
    return at_place(source.path(), [&] { return formats::side_files_digest(source); });
  }

  [[nodiscard]] Content read_beside(const File& other) const {
    return at_place(source.path(), [&] { return formats::read(source, &other.source); });
  }

  Bytes stored;
  formats::Source source;
};

}  // namespace

void refuse_empty_data(const fs::path& path, const fs::path& name) {
  std::error_code ignored;
  if (formats::promise_of(path) != formats::Promise::nothing && fs::is_regular_file(path, ignored) &&
      fs::is_empty(path))
    fail("{}: the file is empty", name.string());
}

Comparison compare_files(const fs::path& a, const fs::path& b, const compare::Tolerance& tolerance, bool want_heat) {
  for (const fs::path& path : {a, b}) refuse_empty_data(path, path);
  const File first(a);
  const File second(b);
  const bool same_contents = first.source.view() == second.source.view();
  Comparison result;
  if (same_contents && first.side_files() == second.side_files()) {
    if (!formats::is_gzip(first.stored.view()) ? !formats::is_gzip(second.stored.view())
                                               : first.stored.view() == second.stored.view()) {
      result.kind = compare::Kind::identical;
    } else {
      result.first = "only the gzip packing differs";
    }
    return result;
  }
  Content of_first;
  Content of_second;
  tbb::parallel_invoke([&] { of_first = first.read_beside(second); }, [&] { of_second = second.read_beside(first); });
  result = compare::compare_contents(std::move(of_first), std::move(of_second), tolerance, want_heat);
  if (result.kind == compare::Kind::changed && result.has_appearance && !tolerance.geometry_only) {
    compare::Tolerance relaxed = tolerance;
    relaxed.geometry_only = true;
    if (const compare::Kind kind = compare_files(a, b, relaxed, false).kind; kind != compare::Kind::changed)
      result.notes.insert(result.notes.begin(),
                          fmt::format("with --geometry-only the difference is {}", name_of(kind)));
  }
  if (result.kind == compare::Kind::metadata) {
    result.first = same_contents ? "a file that it refers to"
                                 : compare::first_difference(first.source.view(), second.source.view());
  }
  return result;
}

}  // namespace ordito::diff
