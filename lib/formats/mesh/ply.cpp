// The body of a PLY file, in text or in either byte order.
#include <charconv>

#include "base/digest.hpp"
#include "formats/mesh/ply_header.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

/// One row to a line.
class TextRows {
 public:
  explicit TextRows(std::string_view body) : scanner_(body) {}

  [[nodiscard]] const char* position() const { return scanner_.position(); }
  static Precision precision(Scalar type) { return type < Scalar::f16 ? Precision::integer : Precision::decimal; }

  void begin(const PlyElement& element, std::size_t row) {
    if (!scanner_.find_word()) {
      scanner_.fail("the file is truncated: it ends after {} of {} of element {}", row, element.count,
                    excerpt(element.name));
    }
  }

  void end() {
    if (scanner_.has_word()) scanner_.fail("the line has more values than the header declares");
    scanner_.next_line();
  }

  double value(Scalar /*type*/, const char* what) { return scanner_.real<double>(what); }
  std::int64_t integer(Scalar /*type*/, const char* what) { return scanner_.integer(what); }

  /// The next value as it is written.
  [[nodiscard]] std::string_view peek(Scalar /*type*/) const { return Scanner(scanner_).word(); }
  static std::int64_t low_bits(std::string_view word) {
    if (word.starts_with('+')) word.remove_prefix(1);
    const bool negative = word.starts_with('-');
    std::uint64_t size = 0;
    std::from_chars(word.data() + (negative ? 1 : 0), word.data() + word.size(), size);
    return static_cast<std::uint16_t>(negative ? -size : size);
  }

  void skip(Scalar /*type*/, const char* what) {
    if (scanner_.word().empty()) scanner_.fail_missing(what);
  }

  float coordinate(Scalar type, Rounding& rounding) {
    if (type == Scalar::f64) rounding.round(Scanner(scanner_).real<double>("a coordinate"));
    return scanner_.coordinate();
  }

  double wide_coordinate(Scalar /*type*/) { return scanner_.coordinate<double>(); }

  [[noreturn]] void fail(const std::string& message) const { scanner_.fail("{}", message); }
  void finish(Model& model) { expect_no_more_data(scanner_, model); }

 private:
  Scanner scanner_;
};

class BinaryRows {
 public:
  BinaryRows(std::string_view body, std::endian order) : rest_(body), order_(order) {}

  [[nodiscard]] const char* position() const { return rest_.data(); }
  static Precision precision(Scalar type) { return precision_of(type); }

  void begin(const PlyElement& element, std::size_t row) {
    element_ = &element;
    row_ = row;
  }
  static void end() {}

  double value(Scalar type, const char* what) {
    const char* at = rest_.data();
    skip(type, what);
    return load(type, at, order_);
  }

  std::int64_t integer(Scalar type, const char* what) {
    const double x = value(type, what);
    if (!(std::abs(x) < 1e18) || static_cast<double>(static_cast<std::int64_t>(x)) != x) {
      fail(fmt::format("{} is {}, which is out of range or not a whole number", what, x));
    }
    return static_cast<std::int64_t>(x);
  }

  [[nodiscard]] std::string_view peek(Scalar type) const { return rest_.substr(0, size_of(type)); }
  [[nodiscard]] std::int64_t low_bits(std::string_view bytes) const {
    return static_cast<std::uint16_t>(load<std::uint64_t>(bytes.data(), order_));
  }

  void skip(Scalar type, const char* /*what*/) {
    if (rest_.size() < size_of(type)) fail("the file is truncated: it ends here");
    rest_.remove_prefix(size_of(type));
  }

  float coordinate(Scalar type, Rounding& rounding) {
    const double x = value(type, "a coordinate");
    const float rounded = rounding.round(x);
    if (!std::isfinite(rounded)) fail("a coordinate " + coordinate_fault(x));
    return rounded;
  }

  double wide_coordinate(Scalar type) {
    const double x = value(type, "a coordinate");
    if (!std::isfinite(x)) fail("a coordinate " + coordinate_fault(x));
    return x;
  }

  [[noreturn]] void fail(const std::string& message) const {
    ordito::fail("{} {} of {}: {}", printable(element_->name), row_ + 1, element_->count, message);
  }

  void finish(Model& /*model*/) const {
    if (rest_.find_first_not_of(std::string_view("\0 \t\r\n", 5)) == std::string_view::npos) return;
    ordito::fail(
        "{} bytes follow the last element: the header's counts or types are wrong, or the file was copied as text",
        rest_.size());
  }

 private:
  std::string_view rest_;
  std::endian order_;
  const PlyElement* element_ = nullptr;
  std::size_t row_ = 0;
};

enum class Role { x, y, z, corners, strips, texture, other };

Role role_of(const PlyElement& element, const PlyProperty& property) {
  const std::string owner = lower_case(element.name);
  const std::string name = lower_case(property.name);
  if (!property.count_type) {
    const std::size_t axis = name.size() == 1 ? std::string_view("xyz").find(name[0]) : std::string_view::npos;
    return owner == "vertex" && axis != std::string_view::npos ? static_cast<Role>(axis) : Role::other;
  }
  if (name == "vertex_indices" || name == "vertex_index") {
    if (owner == "face") return Role::corners;
    if (owner == "tristrips") return Role::strips;
  }
  return owner == "face" && name == "texcoord" ? Role::texture : Role::other;
}

/// The name that the other formats' readers give the same thing.
std::string common_name(const std::string& name) {
  if (name == "s" || name == "texture_u") return "u";
  if (name == "t" || name == "texture_v") return "v";
  return name;
}

template <class Rows>
class BodyReader {
 public:
  BodyReader(Source& source, const PlyHeader& header, Rows rows)
      : source_(source), header_(header), rows_(std::move(rows)), details_(source.details()) {}

  Model read() {
    const auto vertices = std::find_if(header_.elements.begin(), header_.elements.end(),
                                       [](const PlyElement& element) { return lower_case(element.name) == "vertex"; });
    if (vertices == header_.elements.end()) fail("the header has no element 'vertex'");
    vertex_element_ = &*vertices;
    const auto is_packed = [&](const PlyProperty& property) { return property.name == "packed_position"; };
    const auto is_position = [&](const PlyProperty& property) { return role_of(*vertices, property) <= Role::z; };
    const auto is_face = [](const PlyElement& element) {
      return std::ranges::any_of(element.properties, [&](const PlyProperty& property) {
        return role_of(element, property) == Role::corners || role_of(element, property) == Role::strips;
      });
    };
    is_packed_ = details_ && std::ranges::any_of(vertices->properties, is_packed) &&
                 std::ranges::none_of(vertices->properties, is_position) &&
                 std::ranges::none_of(header_.elements, is_face);
    if (is_packed_) add_position_columns(model_, Precision::decimal);
    check_limit(vertices->count, "vertices");
    for (const PlyElement& element : header_.elements) read_element(element);
    rows_.finish(model_);
    settle_references();
    model_.face_data.finish(model_.faces.size());
    model_.corner_data.finish(model_.faces.corners.size());
    return std::move(model_);
  }

 private:
  struct Field {
    const PlyProperty& property;
    Role role;
    std::string what;
    Column* column;
  };

  std::vector<Field> plan(const PlyElement& element, Table& table) {
    std::vector<Field> fields;
    std::map<Role, int> seen;
    for (const PlyProperty& property : element.properties) {
      const Role role = role_of(element, property);
      fields.push_back(
          {property, seen[role]++ == 0 ? role : Role::other, "property " + excerpt(property.name), nullptr});
    }
    if (lower_case(element.name) == "vertex" && !(is_packed_ && &element == vertex_element_)) {
      if (&element != vertex_element_) fail("the header has two vertex elements");
      if (seen[Role::x] * seen[Role::y] * seen[Role::z] == 0)
        fail("the vertices lack a coordinate: x, y or z is missing");
      if (details_) add_position_columns(model_, Precision::decimal);
      if (!details_)
        source_.wide() ? model_.wide_positions.resize(3 * element.count) : model_.positions.resize(3 * element.count);
    } else if (lower_case(element.name) == "face" && element.count > 0) {
      if (seen[Role::corners] == 0) fail("the faces have no list 'vertex_indices'");
      check_limit(element.count, "faces");
      model_.faces.corners.reserve(std::min(3 * element.count, header_.body.size()));
    }
    for (Field& field : fields) {
      if (!details_ || field.property.count_type) continue;
      std::string name = common_name(field.property.name);
      while (table.find(name) != nullptr) name += "'";
      field.column = field.role <= Role::z ? &table.columns[static_cast<std::size_t>(field.role)]
                                           : &table.column(name, Precision::decimal);
      field.column->precision = Rows::precision(field.property.type);
    }
    return fields;
  }

  void read_element(const PlyElement& element) {
    const std::string name = lower_case(element.name);
    Table other;
    Table& table = name == "vertex" && !is_packed_ ? model_.vertex_data : name == "face" ? model_.face_data : other;
    const std::vector<Field> fields = plan(element, table);
    if (fields.empty()) return;
    for (std::size_t row = 0; row < element.count; ++row) {
      rows_.begin(element, row);
      const std::size_t first_corner = model_.faces.corners.size();
      for (const Field& field : fields) {
        if (field.property.count_type) {
          read_list(field, table, row, first_corner);
        } else if (details_) {
          field.column->values.push_back(read_value(field, table, row));
        } else if (field.role <= Role::z && source_.wide()) {
          model_.wide_positions[3 * row + static_cast<std::size_t>(field.role)] =
              rows_.wide_coordinate(field.property.type);
        } else if (field.role <= Role::z) {
          model_.positions[3 * row + static_cast<std::size_t>(field.role)] =
              rows_.coordinate(field.property.type, model_.rounding);
        } else {
          rows_.skip(field.property.type, field.what.c_str());
        }
      }
      rows_.end();
      source_.passed(rows_.position());
    }
    table.finish(details_ ? element.count : 0);
    if (other.rows > 0 && !other.columns.empty()) model_.other_data[element.name] = std::move(other);
  }

  /// A double drops the last bits of a long integer, so they go to a column of their own.
  double read_value(const Field& field, Table& table, std::size_t row) {
    const Scalar type = field.property.type;
    if (type != Scalar::i64 && type != Scalar::u64) return rows_.value(type, field.what.c_str());
    const std::string_view written = rows_.peek(type);
    const double value = rows_.value(type, field.what.c_str());
    if (std::abs(value) < 0x1p53) return value;
    std::vector<double>& bits = table.column(field.property.name + ", its lowest bits", Precision::label).values;
    bits.resize(row + 1, kAbsent);
    bits[row] = label_of(fmt::format("{} {}", bits[row], rows_.low_bits(written)));
    return value;
  }

  /// Edges are known by their ends' positions. The rows of any other element may be referred to by number, and its
  /// integers may refer to vertices or faces.
  void settle_references() {
    model_.not_geometry = {"material"};
    for (auto& [name, table] : model_.other_data) {
      if (lower_case(name) == "edge" && resolve_edges(table)) continue;
      const auto may_refer = [](const Column& column) {
        return column.precision == Precision::integer && !column.name.ends_with("red") &&
               !column.name.ends_with("green") && !column.name.ends_with("blue") &&
               !column.name.starts_with("viewport");
      };
      if (std::ranges::any_of(table.columns, may_refer)) model_.numbered_by = "the rows of " + excerpt(name);
      table.number_rows();
    }
  }

  bool resolve_edges(Table& table) const {
    const std::array ends{table.find("vertex1"), table.find("vertex2")};
    // The positions of its ends would take those columns' names.
    const bool has_own_position =
        table.find("x") != nullptr || table.find("y") != nullptr || table.find("z") != nullptr;
    if (ends[0] == nullptr || ends[1] == nullptr || has_own_position) return false;
    std::vector<std::int32_t> vertices;
    for (std::size_t i = 0; i < 2 * table.rows; ++i) {
      const double vertex = ends[i % 2]->values[i / 2];
      if (!(vertex >= 0 && vertex < static_cast<double>(model_.vertex_data.rows))) return false;
      vertices.push_back(static_cast<std::int32_t>(vertex));
    }
    for (const char* end : {"vertex1", "vertex2"}) table.remove(end);
    add_positions_of(model_.vertex_data, vertices, 2, table);
    return true;
  }

  void read_list(const Field& field, Table& table, std::size_t row, std::size_t first_corner) {
    const Scalar type = field.property.type;
    const std::int64_t count = rows_.integer(field.property.count_type.value_or(type), "a list's length");
    if (count < 0) rows_.fail("a list's length is negative");
    if (field.role == Role::corners) {
      if (count < 3) rows_.fail(fmt::format("a face needs at least 3 corners, and this one has {}", count));
      for (std::int64_t k = 0; k < count; ++k)
        model_.faces.corners.push_back(vertex(rows_.integer(type, "a vertex index")));
      model_.faces.end_face();
    } else if (field.role == Role::strips) {
      read_strips(type, count);
    } else if (!details_) {
      for (std::int64_t k = 0; k < count; ++k) rows_.skip(type, field.what.c_str());
    } else {
      list_.clear();
      for (std::int64_t k = 0; k < count; ++k) list_.push_back(read_value(field, table, row));
      keep_list(field, table, row, first_corner);
    }
  }

  /// A list becomes columns, and what is past the last of them one label.
  void keep_list(const Field& field, Table& table, std::size_t row, std::size_t first_corner) {
    constexpr std::size_t kColumns = 16;
    const Precision precision = Rows::precision(field.property.type);
    const std::string& name = field.property.name;
    if (field.role == Role::texture && list_.size() == 2 * (model_.faces.corners.size() - first_corner)) {
      const std::array uv{&model_.corner_data.column("u", precision), &model_.corner_data.column("v", precision)};
      for (std::size_t k = 0; k < list_.size(); ++k) uv[k % 2]->set(first_corner + k / 2, list_[k]);
      return;
    }
    table.set(name + " length", Precision::integer, row, static_cast<double>(list_.size()));
    for (std::size_t k = 0; k < std::min(list_.size(), kColumns); ++k) {
      table.set(fmt::format("{}[{}]", name, k), precision, row, list_[k]);
    }
    if (list_.size() > kColumns) {
      table.set(name + " tail", Precision::label, row, label_of(bytes_of(std::span(list_).subspan(kColumns))));
    }
  }

  /// Strips are parted by -1, and every other triangle of one is wound backwards.
  void read_strips(Scalar type, std::int64_t count) {
    std::array<std::int32_t, 3> last{};
    for (std::int64_t k = 0, length = 0; k < count; ++k) {
      const std::int64_t index = rows_.integer(type, "a vertex index");
      length = index == -1 ? 0 : length + 1;
      if (index != -1) last = {last[1], last[2], vertex(index)};
      if (length < 3) continue;
      const std::size_t odd = length % 2 == 0 ? 1 : 0;
      model_.faces.add(std::array{last[odd], last[1 - odd], last[2]});
      check_limit(model_.faces.size(), "faces");
    }
  }

  std::int32_t vertex(std::int64_t index) const {
    if (static_cast<std::size_t>(index) >= vertex_element_->count) {
      rows_.fail(fmt::format("vertex index {} is out of range: the file has {} vertices, counted from 0", index,
                             vertex_element_->count));
    }
    return static_cast<std::int32_t>(index);
  }

  Source& source_;
  const PlyHeader& header_;
  Rows rows_;
  bool details_;
  bool is_packed_ = false;  ///< Splats in bit fields. Their place in the list gives their chunk, so they stay in order.
  const PlyElement* vertex_element_ = nullptr;
  Model model_;
  std::vector<double> list_;
};

}  // namespace

Model read_ply(Source& source) {
  const PlyHeader header = read_ply_header(source.view());
  if (header.order) return BodyReader(source, header, BinaryRows(header.body, *header.order)).read();
  return BodyReader(source, header, TextRows(header.body)).read();
}

}  // namespace ordito::formats
