#include "diff/compare_files.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include "base/names.hpp"
#include "compare/bytes.hpp"
#include "compare/compare.hpp"
#include "formats/gzip.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;

struct File {
  File(const fs::path& name, Sieve& sieve)
      : stored(at_place(name, [&] { return Bytes(name); })),
        whole(at_place(name, [&] { return formats::unpacked(stored); })),
        source(sieve.without_lines(whole, name), name, formats::Reading::details) {}

  [[nodiscard]] std::string side_files() const {
    return at_place(source.path(), [&] { return formats::side_files(source).digest; });
  }

  [[nodiscard]] Content read_beside(const File& other) const {
    return at_place(source.path(), [&] { return formats::read(source, &other.source); });
  }

  [[nodiscard]] bool lost_lines() const { return source.view().size() != whole.view().size(); }

  Bytes stored;
  Bytes whole;
  formats::Source source;
};

Comparison compare_equal_contents(const File& first, const File& second, Sieve& sieve) {
  Content content{first.source.path(), first.source.bytes(), Opaque{}};
  if (sieve.has_fields()) content = first.read_beside(second);
  sieve.drop_fields(content);
  if (holds_values(content)) sieve.note_kept();
  const bool is_packed = formats::is_gzip(first.stored.view()) || formats::is_gzip(second.stored.view());
  Comparison result;
  if (is_packed && first.whole.view() == second.whole.view() && first.stored.view() != second.stored.view()) {
    result.first = "only the gzip packing differs";
  } else {
    result.kind = compare::Kind::identical;
  }
  return result;
}

void suggest_geometry_only(const fs::path& a, const fs::path& b, compare::Tolerance tolerance, Sieve sieve,
                           Comparison& result) {
  const auto is_axis = [](const std::string& name) { return name == "x" || name == "y" || name == "z"; };
  const bool surface_moved =
      result.distance && result.distance->largest > 0 && std::ranges::any_of(result.spread.moved, is_axis);
  if (!result.may_be_appearance || tolerance.geometry_only || tolerance.kind_only || surface_moved) return;
  tolerance.geometry_only = tolerance.kind_only = true;
  if (const compare::Kind kind = compare_files(a, b, tolerance, sieve, false).kind; kind != compare::Kind::changed)
    result.notes.insert(result.notes.begin(), fmt::format("with --geometry-only the difference is {}", name_of(kind)));
}

}  // namespace

void refuse_empty_data(const fs::path& path, const fs::path& name) {
  std::error_code ignored;
  if (formats::promise_of(path) != formats::Promise::nothing && fs::is_regular_file(path, ignored) &&
      fs::is_empty(path))
    fail("{}: the file is empty", name.string());
}

Comparison compare_files(const fs::path& a, const fs::path& b, const compare::Tolerance& tolerance, Sieve& sieve,
                         bool want_heat) {
  for (const fs::path& path : {a, b}) refuse_empty_data(path, path);
  const File first(a, sieve);
  const File second(b, sieve);
  const bool same_contents = compare::same_bytes(first.source.bytes(), second.source.bytes());
  if (same_contents && first.side_files() == second.side_files()) return compare_equal_contents(first, second, sieve);
  Content of_first;
  Content of_second;
  tbb::parallel_invoke([&] { of_first = first.read_beside(second); }, [&] { of_second = second.read_beside(first); });
  const bool ignored_fields_differ = sieve.drop_fields(of_first) != sieve.drop_fields(of_second);
  if (holds_values(of_first) || holds_values(of_second)) sieve.note_kept();
  Comparison result = compare::compare_contents(std::move(of_first), std::move(of_second), tolerance, want_heat);
  if (first.lost_lines() || second.lost_lines()) result.read_as += ", counted without the ignored lines";
  if (result.kind == compare::Kind::changed) suggest_geometry_only(a, b, tolerance, sieve, result);
  // The bytes that differ cannot be told from those of the ignored fields.
  if (result.kind == compare::Kind::metadata && ignored_fields_differ) result.kind = compare::Kind::identical;
  if (result.kind == compare::Kind::metadata) {
    result.first = same_contents ? "a file that it refers to"
                                 : compare::first_difference(first.source.bytes(), second.source.bytes());
  }
  return result;
}

}  // namespace ordito::diff
