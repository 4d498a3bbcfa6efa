// STL, in text and binary. Its triangles share no vertices, so equal positions are welded for the operations.
#include "base/digest.hpp"
#include "data/scalar.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"
#include "geometry/points.hpp"
#include "geometry/weld.hpp"

namespace ordito::formats {
namespace {

constexpr std::size_t kHeaderBytes = 84;
constexpr std::size_t kTriangleBytes = 50;

using Triple = std::array<double, 3>;

class Builder {
 public:
  Builder(const Source& source, Precision precision) : details_(source.details()), wide_(source.wide()) {
    model_.unindexed = model_.triangles_only = true;
    model_.derived = {"facet n"};
    model_.not_geometry = {"colour in the header"};
    if (!details_) return;
    add_position_columns(model_, precision);
    for (const char* name : {"facet nx", "facet ny", "facet nz"}) model_.face_data.column(name, precision);
  }

  Model& model() { return model_; }

  void reserve(std::size_t faces) {
    model_.faces.corners.reserve(3 * faces);
    for (Column& column : model_.vertex_data.columns) column.values.reserve(3 * faces);
    for (Column& column : model_.face_data.columns) column.values.reserve(faces);
  }

  void add_corner(const Triple& p) {
    if (!details_) {
      const Welder<float>::Position position{static_cast<float>(p[0]), static_cast<float>(p[1]),
                                             static_cast<float>(p[2])};
      model_.faces.corners.push_back(wide_ ? wide_welder_.add(p) : welder_.add(position));
      return;
    }
    for (std::size_t axis = 0; axis < 3; ++axis) model_.vertex_data.columns[axis].values.push_back(p[axis]);
    model_.faces.corners.push_back(static_cast<std::int32_t>(model_.vertex_data.rows++));
  }

  void end_face(const Triple& normal) {
    for (std::size_t axis = 0; details_ && axis < 3; ++axis)
      model_.face_data.columns[axis].values.push_back(normal[axis]);
    model_.faces.end_face();
    check_limit(model_.faces.size(), "faces");
  }

  Model finish() {
    model_.positions = welder_.take_positions();
    model_.wide_positions = wide_welder_.take_positions();
    model_.face_data.finish(model_.faces.size());
    return std::move(model_);
  }

 private:
  bool details_;
  bool wide_;
  Model model_;
  Welder<float> welder_;
  Welder<double> wide_welder_;
};

/// The last two bytes of a record are meant to count more bytes that follow it. Nearly all programs use them for a
/// colour instead, so they are believed only if the file then ends exactly.
bool has_attribute_bytes(std::string_view bytes, std::size_t count) {
  std::size_t at = kHeaderBytes;
  for (; count > 0 && at + kTriangleBytes <= bytes.size(); --count)
    at += kTriangleBytes + load<std::uint16_t>(&bytes[at + 48]);
  return count == 0 && at == bytes.size();
}

Triple triple(const char* at) { return {load<float>(at), load<float>(at + 4), load<float>(at + 8)}; }

/// How much the first records look like triangles: numbers of ordinary size, and a normal that is zero or their own.
std::size_t likeness(const char* record, std::size_t count) {
  constexpr std::size_t kEnough = 100;
  std::size_t score = 0;
  for (count = std::min(count, kEnough); count > 0; --count, record += kTriangleBytes) {
    const std::array rows{triple(record), triple(record + 12), triple(record + 24), triple(record + 36)};
    for (const Triple& row : rows)
      score +=
          std::ranges::count_if(row, [](double x) { return x == 0 || (std::abs(x) > 1e-20 && std::abs(x) < 1e12); });
    const auto point = [&](std::size_t i) { return kernels::load_row(rows[i].data(), 0); };
    const Point stated = point(0);
    const Point own = normal_of({point(1), point(2), point(3)});
    const bool agrees =
        std::abs(dot(own, stated)) > 0.99 * std::hypot(own.x, own.y, own.z) * std::hypot(stated.x, stated.y, stated.z);
    score += agrees || rows[0] == Triple{} ? 3 : 0;
  }
  return score;
}

/// A file that is a few bytes too long has them after its triangles, or before them.
void refuse_stray_bytes(std::string_view bytes, std::size_t count, std::size_t extra) {
  const std::size_t in_place = likeness(&bytes[kHeaderBytes], count);
  for (std::size_t shift = std::min(extra, kTriangleBytes - 1); shift > 0; --shift) {
    if (likeness(&bytes[kHeaderBytes + shift], count) > in_place + std::min<std::size_t>(count, 100) / 2)
      fail("the file is damaged: it has {} too many, and its triangles do not start where its header ends",
           counted(extra, "byte"));
  }
}

Model read_binary(Source& source) {
  const std::string_view bytes = source.view();
  if (bytes.size() < kHeaderBytes) {
    fail(
        "the file is truncated, or not STL: it does not start with 'solid', and {} bytes are too few for a binary "
        "header",
        bytes.size());
  }
  std::size_t count = load<std::uint32_t>(&bytes[kHeaderBytes - 4]);
  const std::size_t body = bytes.size() - kHeaderBytes;
  Builder builder(source, Precision::float32);
  if (count * kTriangleBytes > body) {
    fail("the file is truncated: its header declares {} triangles, which take {} bytes, and it has {}", count,
         kHeaderBytes + count * kTriangleBytes, bytes.size());
  }
  // Programs that stream their output cannot go back to fill the count in.
  if (count == 0 && body > 0 && body % kTriangleBytes == 0) {
    count = body / kTriangleBytes;
    builder.model().warnings.push_back(
        fmt::format("the header counts 0 triangles; the {} that follow are read", count));
  }
  const std::string_view extra = bytes.substr(kHeaderBytes + count * kTriangleBytes);
  const bool spaced = !extra.empty() && has_attribute_bytes(bytes, count);
  if (!spaced && extra.size() >= kTriangleBytes && extra.find_first_not_of('\0') != std::string_view::npos) {
    fail("the header declares {} triangles, but {} more bytes follow them", count, extra.size());
  }
  if (!spaced && !extra.empty()) refuse_stray_bytes(bytes, count, extra.size());
  check_limit(count, "faces");
  builder.reserve(count);

  const char* record = bytes.data() + kHeaderBytes;
  for (std::size_t face = 0; face < count; ++face, record += kTriangleBytes) {
    for (std::size_t corner = 1; corner <= 3; ++corner) {
      const Triple p = triple(record + 12 * corner);
      for (const double x : p) {
        if (!source.details() && !std::isfinite(x)) fail("triangle {}: a coordinate {}", face + 1, coordinate_fault(x));
      }
      builder.add_corner(p);
    }
    builder.end_face(triple(record));
    if (const auto colour = load<std::uint16_t>(record + 48); colour != 0 && source.details()) {
      builder.model().face_data.set("attribute", Precision::integer, face, colour);
    }
    source.passed(record);
    if (!spaced) continue;
    const std::string_view attribute(record + kTriangleBytes, load<std::uint16_t>(record + 48));
    if (source.details()) builder.model().face_data.set("attribute bytes", Precision::label, face, label_of(attribute));
    record += attribute.size();
  }
  if (!spaced && extra.find_first_not_of(std::string_view("\0 \r\n", 4)) != std::string_view::npos)
    source.used({bytes.data(), extra.data()});
  // Materialise Magics keeps the colour of the whole part in the header.
  if (const std::size_t at = bytes.substr(0, 80).find("COLOR="); at <= 70) {
    builder.model().facts["colour in the header"] = bytes.substr(at + 6, 4);
  }
  return builder.finish();
}

class TextReader {
 public:
  explicit TextReader(Source& source)
      : source_(source), scanner_(without_bom(source.view())), builder_(source, Precision::decimal) {}

  Model read() {
    while (scanner_.find_word() && !scanner_.at_padding()) {
      const std::string_view first = without_bom(scanner_.word());
      if (!lower_case(first).starts_with("solid")) scanner_.fail("expected 'solid', found {}", excerpt(first));
      scanner_.next_line();
      for (std::string_view word = next(); !word.starts_with("endsolid"); word = next()) {
        if (word != "facet") scanner_.fail("expected 'facet' or 'endsolid', found {}", excerpt(word));
        read_facet();
      }
      scanner_.next_line();
    }
    return builder_.finish();
  }

 private:
  /// It lasts until the next call.
  std::string_view next() {
    const bool found = scanner_.find_word();
    word_ = lower_case(scanner_.word());
    if (word_ == std::string_view("end")) word_ += lower_case(scanner_.word());
    if (!found || (scanner_.at_end() && word_ != "endsolid"))
      scanner_.fail("the file is truncated: it ends before 'endsolid'");
    return word_;
  }

  void expect(std::string_view found, std::string_view wanted) {
    if (found != wanted) scanner_.fail("expected '{}', found {}", wanted, excerpt(found));
  }

  void read_facet() {
    Triple normal{kAbsent, kAbsent, kAbsent};
    std::string_view word = next();
    if (word == "normal") {
      for (std::size_t axis = 0; axis < 3 && scanner_.has_word(); ++axis) {
        if (source_.details()) {
          normal[axis] = scanner_.real<double>("a normal");
        } else {
          scanner_.word();
        }
      }
      word = next();
    }
    expect(word, "outer");
    expect(next(), "loop");
    std::size_t corners = 0;
    for (word = next(); word == "vertex"; word = next(), ++corners) {
      Triple p{};
      for (double& x : p)
        x = source_.details() ? scanner_.real<double>("a coordinate")
            : source_.wide()  ? scanner_.coordinate<double>()
                              : scanner_.coordinate();
      builder_.add_corner(p);
    }
    expect(word, "endloop");
    if (corners < 3) scanner_.fail("a facet needs at least 3 vertices, and this one has {}", corners);
    expect(next(), "endfacet");
    if (const std::string following = lower_case(Scanner(scanner_).word());
        !following.empty() && following != "facet" && !following.starts_with("end")) {
      const std::string_view rest = scanner_.rest_of_line();
      if (source_.details())
        builder_.model().face_data.set("text after endfacet", Precision::label, builder_.model().faces.size(),
                                       label_of(rest));
    }
    builder_.end_face(normal);
    source_.passed(scanner_.position());
  }

  Source& source_;
  Scanner scanner_;
  Builder builder_;
  std::string word_;
};

/// A binary header may start with "solid" too. Text has no zero byte at its start, and a binary count almost surely
/// does.
bool is_text(std::string_view bytes) {
  if (bytes.size() >= kHeaderBytes &&
      kHeaderBytes + kTriangleBytes * load<std::uint32_t>(&bytes[kHeaderBytes - 4]) == bytes.size()) {
    return false;
  }
  if (const std::string start = lower_case(bytes.substr(0, 2048));
      start.find("vertex", start.find("loop")) != std::string::npos)
    return true;
  Scanner scanner(without_bom(bytes));
  scanner.find_word();
  return lower_case(scanner.word().substr(0, 5)) == "solid" &&
         bytes.substr(0, kHeaderBytes + kTriangleBytes).find('\0') == std::string_view::npos;
}

}  // namespace

Model read_stl(Source& source) { return is_text(source.view()) ? TextReader(source).read() : read_binary(source); }

}  // namespace ordito::formats
