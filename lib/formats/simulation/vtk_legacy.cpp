// VTK's legacy format, versions 1 to 5.1: keywords in text, and arrays in text or in big-endian binary.
#include "formats/readers.hpp"
#include "formats/simulation/vtk.hpp"

namespace ordito::formats {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\x1a";

Scalar scalar_named(const std::string& name) {
  // clang-format off
  static const std::map<std::string, Scalar> kTypes{
      {"char", Scalar::i8}, {"signed_char", Scalar::i8}, {"unsigned_char", Scalar::u8}, {"short", Scalar::i16},
      {"unsigned_short", Scalar::u16}, {"int", Scalar::i32}, {"unsigned_int", Scalar::u32}, {"long", Scalar::i64},
      {"unsigned_long", Scalar::u64}, {"float", Scalar::f32}, {"double", Scalar::f64}, {"vtkidtype", Scalar::i32},
      {"vtktypeint8", Scalar::i8}, {"vtktypeuint8", Scalar::u8}, {"vtktypeint16", Scalar::i16},
      {"vtktypeuint16", Scalar::u16}, {"vtktypeint32", Scalar::i32}, {"vtktypeuint32", Scalar::u32},
      {"vtktypeint64", Scalar::i64}, {"vtktypeuint64", Scalar::u64}};
  // clang-format on
  if (!kTypes.contains(name)) throw Unsupported(fmt::format("it has an array of the type {}", excerpt(name)));
  return kTypes.at(name);
}

class LegacyReader {
 public:
  explicit LegacyReader(const Source& source) : source_(source), rest_(without_bom(source.view())) {}

  Value read() {
    line();  // The version.
    line();  // The title, which is metadata.
    const std::string encoding = keyword("ASCII or BINARY");
    if (encoding != "ascii" && encoding != "binary") fail_here("the third line is neither ASCII nor BINARY");
    binary_ = encoding == "binary";
    file_.pieces.emplace_back();
    do {
      read_section(keyword("a section"));
    } while (!peek().empty());
    if (!file_.is_grid && !piece().points && file_.on_whole.empty()) fail("it has no POINTS, so it may be truncated");
    return value_of(std::move(file_), source_);
  }

 private:
  VtkPiece& piece() { return file_.pieces.back(); }

  [[noreturn]] void fail_here(const std::string& message) const {
    if (binary_) fail("byte {}: {}", rest_.data() - source_.view().data(), message);
    throw TextError(rest_.data(), message);
  }

  [[nodiscard]] std::string_view peek() const {
    constexpr std::size_t kLongest = 4096;
    const std::string_view from = rest_.substr(std::min(rest_.find_first_not_of(kBlanks), rest_.size()), kLongest);
    return from.substr(0, from.find_first_of(kBlanks));
  }

  std::string_view word(const char* what) {
    const std::string_view next = peek();
    if (next.empty()) fail_here(fmt::format("{} is missing: the file ends here, so it may be truncated", what));
    rest_ = {next.data() + next.size(), rest_.data() + rest_.size()};
    return next;
  }

  std::string keyword(const char* what) { return lower_case(word(what)); }
  bool take(std::string_view wanted) { return lower_case(peek().substr(0, 32)) == wanted && !word("").empty(); }

  std::size_t count() {
    const std::int64_t number = Scanner(word("a count")).integer("a count");
    if (number < 0) fail_here("a count is negative");
    return static_cast<std::size_t>(number);
  }

  /// What is left of this line.
  std::string_view line() {
    Scanner scanner(rest_);
    const std::string_view text = scanner.rest_of_line();
    scanner.next_line();
    rest_ = scanner.rest();
    return text;
  }

  Tensor numbers(Scalar type, const Shape& shape, bool always_text = false) {
    if (!binary_ || always_text) {
      Scanner scanner(rest_);
      Tensor tensor = read_numbers(scanner, type, shape, "a value");
      rest_ = scanner.rest();
      return tensor;
    }
    line();
    Tensor tensor = ElementType{type, std::endian::big}.over(source_.bytes().slice(rest_), shape);
    rest_.remove_prefix(tensor.data.size());
    return tensor;
  }

  /// In binary, the first two bits say whether the length takes 8, 4, 2 or 1 bytes.
  std::string next_string() {
    check_fits(1, rest_.size(), "more string");
    if (!binary_) return percent_decoded(line());
    const std::size_t width = 8 >> (static_cast<unsigned char>(rest_[0]) >> 6);
    const std::string_view length = take_bytes(rest_, width, "bytes for a length");
    std::size_t size = length[0] & 0x3f;
    for (const unsigned char byte : length.substr(1)) size = size << 8 | byte;
    return std::string(take_bytes(rest_, size, "bytes for a string"));
  }

  Tensor array(const std::string& type, std::size_t rows, std::size_t components) {
    if (components == 0) fail_here("an array has no components");
    Tensor tensor;
    if (type == "string" || type == "utf8_string") {
      line();
      std::vector<std::string> strings;
      while (strings.size() < count_of({rows, components})) strings.push_back(next_string());
      tensor = vtk_labels(strings, components);
    } else {
      tensor = numbers(scalar_named(type), {rows, components});
    }
    if (take("metadata")) read_keys();
    return tensor;
  }

  /// They end with an empty line, which an editor may take from the end of the file. The ranges follow from the values.
  void read_keys() {
    line();
    for (bool is_whole = false; !is_whole || !rest_.empty();) {
      if (rest_.empty()) fail_here("it ends in METADATA, so it may be truncated");
      std::string_view text = line();
      if (text.empty()) return;
      if (text.starts_with("NAME L2_NORM")) {
        text = line();
      } else if (!text.starts_with("INFORMATION")) {
        file_.other_keys.append(text).append("\n");
      }
      is_whole = text.starts_with("DATA ") || text == "INFORMATION 0";
    }
  }

  /// Text has shares of 1 for the bytes that binary has.
  Tensor colours(std::size_t rows, std::size_t components) {
    if (binary_ || components == 0) return array("unsigned_char", rows, components);
    const Tensor shares = array("float", rows, components);
    std::string bytes(shares.size(), '\0');
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (!(shares[i] >= 0 && shares[i] <= 1)) throw Unsupported("a colour is not between 0 and 1");
      bytes[i] = static_cast<char>(std::lround(255 * shares[i]));
    }
    return ElementType{}.over(Bytes::owning(std::move(bytes)), shares.shape);
  }

  Polygons cells() {
    const std::size_t listed = count();
    const std::size_t size = count();
    if (take("offsets")) {
      const Tensor offsets = array(keyword("a type"), listed, 1);
      if (keyword("CONNECTIVITY") != "connectivity") fail_here("CONNECTIVITY does not follow OFFSETS");
      return vtk_cells(array(keyword("a type"), size, 1), offsets, true);
    }
    const Tensor stream = numbers(Scalar::i32, {size});
    Polygons result;
    std::size_t at = 0;
    for (; at < size; result.end_face()) {
      const std::size_t end = at + 1 + static_cast<std::size_t>(vtk_index(stream[at]));
      for (++at; at < end && end <= size; ++at) result.corners.push_back(vtk_index(stream[at]));
      at = end;
    }
    if (at != size || result.size() != listed)
      fail_here(fmt::format("{} numbers do not make the {} cells that it declares", size, listed));
    return result;
  }

  void read_field_arrays() {
    word("a name");
    for (std::size_t left = count(); left > 0; --left) {
      std::string name = percent_decoded(word("an array"));
      if (name == "NULL_ARRAY") continue;
      const std::size_t components = count();
      const std::size_t rows = count();
      arrays_->push_back({std::move(name), array(keyword("a type"), rows, components)});
    }
  }

  bool read_attribute(const std::string& section) {
    static const std::map<std::string, std::size_t> kWidths{
        {"scalars", 1},    {"vectors", 3},    {"normals", 3},      {"tensors", 9},       {"tensors6", 6},
        {"edge_flags", 1}, {"global_ids", 1}, {"pedigree_ids", 1}, {"color_scalars", 0}, {"texture_coordinates", 0}};
    if (!kWidths.contains(section) || arrays_ == &file_.on_whole) return false;
    std::string name = percent_decoded(word("a name"));
    std::size_t components = kWidths.at(section) > 0 ? kWidths.at(section) : count();
    const std::string type = section == "color_scalars" ? "" : keyword("a type");
    if (section == "scalars") {
      if (Scanner(rest_).has_word() && lower_case(peek()) != "lookup_table") components = count();
      if (take("lookup_table")) {
        if (const std::string_view table = word("a name"); table != "default")
          file_.other_keys.append(table).append("\n");
      }
    }
    arrays_->push_back({std::move(name), type.empty() ? colours(rows_, components) : array(type, rows_, components)});
    return true;
  }

  void read_section(const std::string& section) {
    static const std::map<std::string, VtkCells> kLists{{"cells", VtkCells::typed},
                                                        {"vertices", VtkCells::vertices},
                                                        {"lines", VtkCells::lines},
                                                        {"polygons", VtkCells::polygons},
                                                        {"triangle_strips", VtkCells::strips}};
    if (section == "dataset") {
      const std::string kind = keyword("the kind of dataset");
      file_.is_grid = kind == "structured_points" || kind == "structured_grid" || kind == "rectilinear_grid";
      if (!file_.is_grid && kind != "polydata" && kind != "unstructured_grid") refuse("a dataset", kind);
    } else if (section == "points" && !piece().points) {
      const std::size_t rows = count();
      piece().points = array(keyword("a type"), rows, 3);
    } else if (kLists.contains(section) && !piece().cells.contains(kLists.at(section))) {
      piece().cells[kLists.at(section)] = cells();
    } else if (section == "cell_types" && !piece().types) {
      piece().types = numbers(Scalar::i32, {count()});
    } else if (section == "point_data" || section == "cell_data") {
      arrays_ = section == "point_data" ? &piece().on_points : &piece().on_cells;
      rows_ = count();
    } else if (section == "field") {
      read_field_arrays();
    } else if (section == "lookup_table") {
      const std::string name(word("a name"));
      file_.on_whole.push_back({name, colours(count(), 4)});
    } else if (section == "dimensions" || section == "origin" || section == "spacing" || section == "aspect_ratio") {
      file_.on_whole.push_back({section == "aspect_ratio" ? "spacing" : section,
                                numbers(section == "dimensions" ? Scalar::i32 : Scalar::f64, {3}, true)});
    } else if (section.substr(1) == "_coordinates") {
      const std::size_t rows = count();
      file_.on_whole.push_back({section, array(keyword("a type"), rows, 1)});
    } else if (!read_attribute(section)) {
      refuse("a section", section);
    }
  }

  [[noreturn]] void refuse(const char* thing, const std::string& name) const {
    if (peek().empty()) fail_here(fmt::format("the file ends after {}, so it may be truncated", excerpt(name)));
    if (std::isalpha(static_cast<unsigned char>(name[0])) == 0)
      fail_here("there is more data here than the counts declare");
    throw Unsupported(fmt::format("it has {} that is not read, {}", thing, excerpt(name)));
  }

  const Source& source_;
  std::string_view rest_;
  bool binary_ = false;
  VtkFile file_;
  std::vector<VtkArray>* arrays_ = &file_.on_whole;
  std::size_t rows_ = 0;
};

}  // namespace

Value read_legacy_vtk(Source& source) { return LegacyReader(source).read(); }

}  // namespace ordito::formats
