// The syntax of Wavefront OBJ. What is kept of it is up to a sink: obj.cpp keeps the geometry, obj_details.cpp all.
#pragma once

#include "formats/scanner.hpp"

namespace ordito::formats {

/// A face's corner as written: counted from 1, negative from the end, and 0 if not given.
struct ObjCorner {
  std::int64_t vertex = 0;
  std::int64_t texture = 0;
  std::int64_t normal = 0;
};

inline ObjCorner read_obj_corner(Scanner& scanner) {
  const char* start = scanner.position();
  ObjCorner corner;
  const bool has_vertex = scanner.take_integer(corner.vertex);
  if (scanner.take('/')) {
    scanner.take_integer(corner.texture);
    if (scanner.take('/')) scanner.take_integer(corner.normal);
  }
  if (!has_vertex || !scanner.at_word_end()) scanner.fail_number(start, "a face's corner", "a vertex index");
  return corner;
}

/// The vertex's number from 0. `before` vertices precede the line, of `total` in the file.
inline std::int32_t resolve_obj_vertex(const Scanner& scanner, std::int64_t written, std::size_t before,
                                       std::size_t total) {
  if (written == 0) scanner.fail("vertex index 0 is out of range: OBJ counts from 1");
  if (written < -static_cast<std::int64_t>(before)) {
    scanner.fail("vertex index {} is out of range: only {} vertices come before this line", written, before);
  }
  if (written > static_cast<std::int64_t>(total)) {
    scanner.fail("vertex index {} is out of range: the file defines only {} vertices", written, total);
  }
  return static_cast<std::int32_t>(written < 0 ? static_cast<std::int64_t>(before) + written : written - 1);
}

/// What a statement other than v and f is to a reader.
enum class ObjStatement {
  numbers,  ///< vt, vn, vp, l, p
  name,     ///< g, o, usemtl and others that shape nothing
  curved,   ///< A free-form surface, which has no triangles.
  unknown,
};

/// Refuses a word that is a damaged v or f, because skipping it would shift or drop geometry.
[[nodiscard]] ObjStatement classify_obj_statement(const Scanner& scanner, std::string_view keyword);

/// Statements that were skipped though they may mean something.
struct ObjSkips {
  std::size_t curved = 0;
  std::size_t unknown = 0;
  std::string_view first_unknown;

  void add(const ObjSkips& later);
  void warn(std::string_view text, Model& model) const;
};

/// Calls `sink.vertex(scanner)`, `sink.corner(scanner, corner)`, `sink.end_face()` and
/// `sink.other(scanner, keyword, statement)`.
template <class Sink>
ObjSkips parse_obj(std::string_view text, Sink& sink) {
  ObjSkips skips;
  for (Scanner scanner(text); scanner.find_word(); scanner.next_line()) {
    // Files that were joined with cat have a byte-order mark in the middle.
    const std::string_view keyword = without_bom(scanner.word());
    if (keyword == "v") {
      sink.vertex(scanner);
    } else if (keyword == "f" || keyword == "fo") {
      std::size_t corners = 0;
      for (; scanner.has_word(); ++corners) sink.corner(scanner, read_obj_corner(scanner));
      if (corners < 3) scanner.fail("a face needs at least 3 corners, and this one has {}", corners);
      sink.end_face();
    } else if (keyword.empty()) {
      if (scanner.has_word()) scanner.fail("a byte-order mark stands before this line's first word");
    } else {
      const ObjStatement statement = classify_obj_statement(scanner, keyword);
      if (statement == ObjStatement::curved) ++skips.curved;
      if (statement == ObjStatement::unknown && skips.unknown++ == 0) skips.first_unknown = keyword;
      sink.other(scanner, keyword, statement);
    }
  }
  return skips;
}

[[nodiscard]] Model read_obj_details(std::string_view text);
/// Adds a table with a row for each material of its material files.
void add_obj_materials(const Source& source, Model& model);

}  // namespace ordito::formats
