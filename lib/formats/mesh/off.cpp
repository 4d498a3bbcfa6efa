// Geomview's Object File Format, in text.
#include <array>

#include "formats/readers.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

struct OffHeader {
  bool normals = false;
  bool texture = false;
  bool is_wrapped = false;  ///< Lines end anywhere, so there is nothing but positions and corners.
  std::size_t vertices = 0;
  std::size_t faces = 0;
};

std::size_t read_count(Scanner& scanner, const char* what) {
  scanner.find_word();
  const std::int64_t count = scanner.integer(what);
  if (count < 0) scanner.fail("{} is negative", what);
  return static_cast<std::size_t>(count);
}

/// The keyword is [ST][C][N][4][n]OFF. It is optional, and the first count may be joined to it.
OffHeader read_off_header(Scanner& scanner, bool is_wrapped) {
  OffHeader header{.is_wrapped = is_wrapped};
  if (!scanner.find_word()) fail("the file has only comments");
  const std::string_view first = Scanner(scanner).word();
  const std::size_t letters = lower_case(first.substr(0, 12)).find("off");
  if (letters != std::string::npos) {
    const std::string_view prefix = first.substr(0, letters);
    if (prefix.find_first_not_of("STCN4n") != std::string_view::npos)
      scanner.fail("{} is not an OFF keyword", excerpt(first));
    if (prefix.find('4') != std::string_view::npos)
      scanner.fail("4OFF has four-dimensional points, which are not read");
    header.normals = prefix.find('N') != std::string_view::npos;
    header.texture = prefix.starts_with("ST");
    for (const char c : first.substr(0, letters + 3)) scanner.take(c);
    if (Scanner(scanner).word() == "BINARY") scanner.fail("binary OFF is not read; save it as text OFF or as PLY");
    if (prefix.ends_with('n') && read_count(scanner, "the dimension") != 3) scanner.fail("the dimension is not 3");
  }
  header.vertices =
      read_count(scanner, letters == std::string::npos ? "the keyword OFF or the vertex count" : "the vertex count");
  header.faces = read_count(scanner, "the face count");
  // The count of edges is unused, and often left out. It may stand alone on the next line.
  Scanner ahead = scanner;
  if (!ahead.has_word() && ahead.find_word() && !ahead.word().empty() && !ahead.has_word() && !is_wrapped)
    scanner = ahead;
  if (is_wrapped) read_count(scanner, "the edge count");
  if (!is_wrapped) scanner.next_line();
  if (header.vertices * 5 + header.faces * 2 > scanner.remaining() + 1) {
    fail("the file is truncated: its header declares {} vertices and {} faces, and only {} bytes follow",
         header.vertices, header.faces, scanner.remaining());
  }
  check_limit(header.vertices, "vertices");
  check_limit(header.faces, "faces");
  return header;
}

/// The normal, colour and texture coordinates after a vertex, or the colour after a face.
void read_extras(Scanner& scanner, const OffHeader& header, Table* table, std::size_t row) {
  constexpr std::array kNames{"nx", "ny", "nz", "red", "green", "blue", "alpha", "u", "v"};
  if (header.is_wrapped) return;
  std::array<double, kNames.size()> values{};
  const std::size_t first = header.normals ? 0 : 3;
  std::size_t end = first;
  while (scanner.has_word()) {
    const auto value = scanner.real<double>("a colour or normal");
    if (end == kNames.size()) scanner.fail("the line has too many values for one vertex or face");
    values[end++] = value;
  }
  for (std::size_t k = first; table != nullptr && k < end; ++k) {
    const bool is_texture = header.texture && end >= 5 && k + 2 >= end;
    table->set(kNames[is_texture ? kNames.size() - (end - k) : k], Precision::decimal, row, values[k]);
  }
  scanner.next_line();
}

void expect_line(Scanner& scanner, const char* things, std::size_t read, std::size_t declared) {
  if (!scanner.find_word()) scanner.fail("the file is truncated: it ends after {} of {} {}", read, declared, things);
}

Model read_model(Source& source, bool is_wrapped) {
  Scanner scanner(without_bom(source.view()));
  const OffHeader header = read_off_header(scanner, is_wrapped);
  const OffHeader of_faces{.is_wrapped = is_wrapped};
  const bool details = source.details();
  Model model;
  if (details) {
    add_position_columns(model, Precision::decimal);
  } else {
    model.positions.reserve(3 * header.vertices);
  }
  for (std::size_t i = 0; i < header.vertices; ++i) {
    expect_line(scanner, "vertices", i, header.vertices);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (is_wrapped) scanner.find_word();
      if (details) {
        model.vertex_data.columns[axis].values.push_back(scanner.real<double>("a coordinate"));
      } else if (source.wide()) {
        model.wide_positions.push_back(scanner.coordinate<double>());
      } else {
        model.positions.push_back(scanner.coordinate());
      }
    }
    read_extras(scanner, header, details ? &model.vertex_data : nullptr, i);
    source.passed(scanner.position());
  }
  constexpr std::array kMarks{"points", "line segments"};
  std::array<std::vector<std::int32_t>, 2> marks;
  model.faces.corners.reserve(3 * header.faces);
  for (std::size_t i = 0; i < header.faces; ++i) {
    expect_line(scanner, "faces", i, header.faces);
    const std::int64_t corners = scanner.integer("a face's number of corners");
    if (corners < 1) scanner.fail("a face needs at least 1 corner, and this one has {}", corners);
    std::vector<std::int32_t>& into = corners < 3 ? marks[static_cast<std::size_t>(corners) - 1] : model.faces.corners;
    for (std::int64_t k = 0; k < corners; ++k) {
      // The format is free, so a face may go on in the next line. Only the colour must be on the last one.
      if (!scanner.has_word()) expect_line(scanner, "faces", i, header.faces);
      const std::int64_t vertex = scanner.integer("a vertex index");
      if (static_cast<std::size_t>(vertex) >= header.vertices) {
        scanner.fail("vertex index {} is out of range: the file has {} vertices, counted from 0", vertex,
                     header.vertices);
      }
      into.push_back(static_cast<std::int32_t>(vertex));
    }
    if (corners >= 3) model.faces.end_face();
    if (corners < 3 && details) {
      read_extras(scanner, of_faces, &model.other_data[kMarks[static_cast<std::size_t>(corners) - 1]],
                  into.size() / static_cast<std::size_t>(corners) - 1);
    } else {
      read_extras(scanner, of_faces, details ? &model.face_data : nullptr, model.faces.size() - 1);
    }
    source.passed(scanner.position());
  }
  if (is_wrapped && (scanner.find_word() || model.faces.size() == 0)) fail("its numbers are not those of a mesh");
  expect_no_more_data(scanner, model);
  model.vertex_data.rows = details ? header.vertices : 0;
  for (std::size_t k = 0; details && k < marks.size(); ++k) {
    if (!marks[k].empty()) add_positions_of(model.vertex_data, marks[k], k + 1, model.other_data[kMarks[k]]);
  }
  model.finish_tables();
  return model;
}

}  // namespace

Model read_off(Source& source) {
  try {
    return read_model(source, false);
  } catch (const Error&) {
    const std::exception_ptr by_lines = std::current_exception();
    try {
      return read_model(source, true);
    } catch (const Error&) {
      std::rethrow_exception(by_lines);
    }
  }
}

}  // namespace ordito::formats
