// The geometry of an OBJ file, read in pieces on all threads.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <optional>

#include "formats/mesh/obj_parser.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{1} << 19;

/// The length of the first piece of `text`, which ends after a line that is not continued.
std::size_t piece_length(std::string_view text) {
  for (std::size_t end = kPieceBytes; (end = text.find_first_of("\r\n", end)) != std::string_view::npos; ++end) {
    const std::size_t last = text.find_last_not_of(" \t\f\v\x1a\r\n", end);
    const std::size_t next = std::min(text.find_first_not_of("\r\n", end), text.size());
    if (last == std::string_view::npos || text[last] != '\\') return next;
    end = std::min(text.find_first_not_of(" \t\f\v\x1a\r\n", end), text.size()) - 1;
  }
  return text.size();
}

/// A piece is parsed without knowing how many vertices precede it. Its negative indices are then mended, and if any
/// index proves out of range it is parsed again, knowing, to find the line.
template <class T>
struct Piece {
  struct Counts {
    std::size_t before, total;
  };

  std::string_view text;
  std::optional<Counts> known;
  std::vector<T> positions;
  Polygons faces;
  std::vector<std::uint32_t> relative;  ///< Corners that count from the piece's first vertex.
  std::int64_t lowest_relative = 0;
  std::int64_t highest = 0;
  ObjSkips skips;
  std::exception_ptr error;

  [[gnu::flatten]] void parse(std::string_view piece) {
    text = piece;
    positions.clear();
    faces.corners.clear();
    faces.set_triangles(std::move(faces.corners));
    relative.clear();
    lowest_relative = highest = 0;
    try {
      skips = parse_obj(text, *this);
    } catch (...) {
      error = std::current_exception();
    }
  }

  void vertex(Scanner& scanner) {
    for (int axis = 0; axis < 3; ++axis) positions.push_back(scanner.coordinate<T>());
    while (scanner.has_word()) scanner.real<float>("a value after the coordinates");
  }

  void corner(const Scanner& scanner, const ObjCorner& corner) {
    const std::size_t seen = positions.size() / 3;
    if (known || corner.vertex == 0) {
      const Counts counts = known.value_or(Counts{});
      resolve_obj_vertex(scanner, corner.vertex, counts.before + seen, counts.total);
    }
    std::int64_t number = corner.vertex - 1;
    if (corner.vertex < 0) {
      number = static_cast<std::int64_t>(seen) + corner.vertex;
      lowest_relative = std::min(lowest_relative, number);
      relative.push_back(static_cast<std::uint32_t>(faces.corners.size()));
    }
    highest = std::max(highest, corner.vertex);
    faces.corners.push_back(static_cast<std::int32_t>(number));
  }

  void end_face() { faces.end_face(); }

  /// A name may end in a backslash, as a Windows folder does, so only lists of numbers are continued.
  static void other(Scanner& scanner, std::string_view /*keyword*/, ObjStatement statement) {
    if (statement != ObjStatement::numbers && statement != ObjStatement::curved) return;
    Scanner ahead = scanner;
    if (!ahead.rest_of_line().ends_with('\\')) {
      scanner = ahead;
      return;
    }
    while (scanner.has_word()) scanner.word();
  }
};

/// What is kept of a piece until the number of vertices is known.
struct Reach {
  std::string_view text;
  std::size_t before;
  std::int64_t highest;
};

[[noreturn]] void report_bad_index(std::string_view text, std::size_t before, std::size_t total) {
  Piece<double> piece;
  piece.known = {before, total};
  piece.parse(text);
  std::rethrow_exception(piece.error);
}

template <class T>
void read_pieces(Source& source, std::string_view text, Model& model, std::vector<T>& positions) {
  // Reserved pages take no memory until they are written. These guesses hold all but the tersest files, which regrow.
  positions.reserve(text.size() / 12);
  model.faces.corners.reserve(text.size() / 7);
  std::vector<Piece<T>> pieces(4 * static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()));
  std::vector<Reach> reaches;
  ObjSkips skips;
  for (std::string_view rest = text; !rest.empty(); source.passed(rest.data())) {
    std::vector<std::string_view> texts;
    while (texts.size() < pieces.size() && !rest.empty()) {
      texts.push_back(rest.substr(0, piece_length(rest)));
      rest.remove_prefix(texts.back().size());
    }
    tbb::parallel_for(std::size_t{0}, texts.size(), [&](std::size_t i) { pieces[i].parse(texts[i]); });

    for (Piece<T>& piece : std::span(pieces).first(texts.size())) {
      if (piece.error) std::rethrow_exception(piece.error);
      const std::size_t before = positions.size() / 3;
      if (piece.lowest_relative < -static_cast<std::int64_t>(before)) report_bad_index(piece.text, before, INT64_MAX);
      for (const std::uint32_t i : piece.relative) piece.faces.corners[i] += static_cast<std::int32_t>(before);
      reaches.push_back({piece.text, before, piece.highest});
      skips.add(piece.skips);
      check_limit(before + piece.positions.size() / 3, "vertices");
      check_limit(model.faces.size() + piece.faces.size(), "faces");
      positions.insert(positions.end(), piece.positions.begin(), piece.positions.end());
      model.faces.append(piece.faces);
    }
  }
  const std::size_t total = positions.size() / 3;
  for (const Reach& reach : reaches) {
    if (reach.highest > static_cast<std::int64_t>(total)) report_bad_index(reach.text, reach.before, total);
  }
  skips.warn(text, model);
}

}  // namespace

Model read_obj(Source& source) {
  const std::string_view text = without_bom(source.view());
  if (source.details()) {
    Model model = read_obj_details(text);
    add_obj_materials(source, model);
    return model;
  }
  Model model;
  source.wide() ? read_pieces(source, text, model, model.wide_positions)
                : read_pieces(source, text, model, model.positions);
  return model;
}

}  // namespace ordito::formats
