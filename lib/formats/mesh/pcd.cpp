// The Point Cloud Library's files: in text, in binary records, or in compressed columns.
#include "base/digest.hpp"
#include "formats/archive/codecs.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"
#include "formats/simulation/cell_mesh.hpp"

namespace ordito::formats {
namespace {

using PcdHeader = std::map<std::string, std::vector<std::string_view>>;

/// Leaves `scanner` at the data.
PcdHeader read_header(Scanner& scanner) {
  constexpr std::array kKeys{"version", "fields", "size",      "type",   "count",
                             "width",   "height", "viewpoint", "points", "data"};
  PcdHeader header;
  while (!header.contains("data")) {
    if (!scanner.find_word()) scanner.fail_missing("DATA");
    std::string key = lower_case(scanner.word());
    if (key == "columns") key = "fields";
    const std::string_view values = scanner.rest_of_line();
    if (scanner.at_end() && key != "data") scanner.fail_missing("DATA");
    if (std::ranges::count(kKeys, key) == 0 || !header.emplace(key, split_words(values)).second)
      throw Unsupported("its header has the line " + excerpt(key));
    scanner.next_line();
  }
  return header;
}

std::size_t size_in(PcdHeader& header, const std::string& key, std::size_t place,
                    std::optional<std::size_t> otherwise = {}) {
  const std::vector<std::string_view>& words = header[key];
  if (words.empty() && otherwise) return *otherwise;
  if (place >= words.size()) fail("the header's {} has too few values", key);
  const std::int64_t size = Scanner(words[place]).integer("a size");
  if (size < 0) fail("the header's {} is negative", key);
  return static_cast<std::size_t>(size);
}

bool is_colour(const RecordField& field) {
  return (field.name == "rgb" || field.name == "rgba") && field.type.size() == 4 && field.shape[0] == 1;
}

std::vector<RecordField> fields_in(PcdHeader& header, std::size_t& record) {
  static const std::map<std::string, Scalar> kTypes{
      {"i1", Scalar::i8},  {"u1", Scalar::u8},  {"i2", Scalar::i16}, {"u2", Scalar::u16}, {"i4", Scalar::i32},
      {"u4", Scalar::u32}, {"i8", Scalar::i64}, {"u8", Scalar::u64}, {"f4", Scalar::f32}, {"f8", Scalar::f64}};
  constexpr std::size_t kLargestRecord = 1 << 20;
  std::vector<RecordField> fields;
  for (const std::string_view name : header["fields"]) {
    const std::size_t i = fields.size();
    const std::string type = fmt::format("{}{}", i < header["type"].size() ? lower_case(header["type"][i]) : "f",
                                         size_in(header, "size", i, 4));
    if (!kTypes.contains(type)) fail("the field {} has the type and size {}", excerpt(name), excerpt(type));
    fields.push_back({std::string(name), record, {kTypes.at(type)}, {size_in(header, "count", i, 1)}});
    record += count_of({fields.back().shape[0], fields.back().type.size()});
    if (record > kLargestRecord) fail("a point is past the limit of 1 MiB");
  }
  if (record == 0) fail("the header has no FIELDS");
  return fields;
}

Bytes records_from_text(Scanner& scanner, const std::vector<RecordField>& fields, std::size_t points) {
  std::string bytes;
  for (std::size_t i = 0; i < points; ++i) {
    if (!scanner.find_word()) scanner.fail_missing("a point");
    for (const RecordField& field : fields) {
      // A packed colour is written as the float or as the integer that has its bits.
      const bool is_packed =
          is_colour(field) && Scanner(scanner).word().find_first_not_of("0123456789") == std::string_view::npos;
      for (std::size_t k = 0; k < field.shape[0]; ++k)
        append_number(scanner, is_packed ? Scalar::u32 : field.type.scalar, "a value", bytes);
    }
    if (scanner.has_word()) scanner.fail("the line has more values than the header's fields");
  }
  if (scanner.find_word() && !scanner.at_padding())
    scanner.fail("there is more data here than the header's counts declare");
  return Bytes::owning(std::move(bytes));
}

Bytes binary_data(std::string_view rest, std::size_t size, bool compressed, const Source& source) {
  Bytes data = source.bytes().slice(rest);
  std::size_t stored = size;
  if (compressed && (size > 0 || !rest.empty())) {
    check_fits(8, rest.size(), "bytes for the sizes");
    stored = 8 + std::size_t{load<std::uint32_t>(rest.data())};
    if (const auto declared = load<std::uint32_t>(&rest[4]); declared != size)
      fail("the data unpacks to {} bytes, and the header's points need {}", declared, size);
  }
  check_fits(stored, rest.size(), "bytes of points");
  if (compressed && size > 0) {
    // LZF packs no better than 88 to 1.
    if (size / 100 > stored) fail("it declares {} bytes, which {} cannot unpack to", size, counted(stored, "byte"));
    source.allowance().take(size);
    std::string bytes(size, '\0');
    decompress(Codec::lzf, rest.substr(8, stored - 8), bytes);
    data = Bytes::owning(std::move(bytes));
  }
  if (const std::string_view more = rest.substr(stored); !Scanner(trimmed(more)).at_padding())
    fail("there are {} more than the header's counts declare", counted(more.size(), "byte"));
  return data;
}

/// Under the names that the other formats' readers give the same things.
void add_field(const RecordField& field, const Bytes& data, std::size_t stride, Table& table) {
  const auto add = [&](const std::string& name, const Tensor& values) {
    if (table.rows > 0 && (table.find(name) != nullptr || table.find(name + "[0]") != nullptr))
      throw Unsupported("it has two fields named " + excerpt(name));
    add_columns(values, name, table);
  };
  if (!is_colour(field)) {
    const bool is_normal = field.name.size() == 8 && field.name.starts_with("normal_");
    return add(is_normal ? "n" + field.name.substr(7) : field.name,
               field.type.over(data, {table.rows, field.shape[0]}, {stride, field.type.size()}));
  }
  for (const auto& [name, byte] : {std::pair{"red", 2U}, {"green", 1U}, {"blue", 0U}, {"alpha", 3U}}) {
    if (table.rows > 0 && (byte < 3 || field.name == "rgba"))
      add(name, ElementType{}.over(data.slice(data.view().substr(byte)), {table.rows}, {stride}));
  }
}

}  // namespace

Value read_pcd(Source& source) {
  Scanner scanner(without_bom(source.view()));
  PcdHeader header = read_header(scanner);
  std::size_t record = 0;
  const std::vector<RecordField> fields = fields_in(header, record);
  const std::size_t height = size_in(header, "height", 0, 1);
  const std::size_t points =
      header.contains("points") ? size_in(header, "points", 0) : count_of({size_in(header, "width", 0), height});
  if (const std::size_t width = size_in(header, "width", 0, points); count_of({width, height}) != points)
    fail("WIDTH {} times HEIGHT {} is not POINTS {}", width, height, points);
  check_limit(points, "points");
  const std::string encoding = header["data"].empty() ? "" : lower_case(header["data"][0]);
  const bool in_columns = encoding == "binary_compressed";
  if (encoding != "ascii" && encoding != "binary" && !in_columns)
    fail("DATA is {}, not ascii, binary or binary_compressed", excerpt(encoding));
  const Bytes data = encoding == "ascii" ? records_from_text(scanner, fields, points)
                                         : binary_data(scanner.rest(), points * record, in_columns, source);

  Model model;
  Table& table = model.vertex_data;
  table.rows = points;
  const auto add_all = [&](const auto& is_wanted) {
    for (const RecordField& field : fields) {
      const std::string_view from =
          data.view().substr(std::min(field.offset * (in_columns ? points : 1), data.view().size()));
      if (is_wanted(field.name))
        add_field(field, data.slice(from), in_columns ? field.shape[0] * field.type.size() : record, table);
    }
  };
  for (const char* axis : {"x", "y", "z"}) add_all([&](const std::string& name) { return name == axis; });
  if (points == 0) add_position_columns(model, Precision::float32);
  const bool has_positions = table.columns.size() == 3 && table.find("x") != nullptr && table.find("y") != nullptr &&
                             table.find("z") != nullptr;
  add_all([](const std::string& name) { return name != "x" && name != "y" && name != "z" && name != "_"; });
  if (height > 1) table.number_rows(fmt::format("place in an image of {} rows", height));
  table.finish(points);
  std::string view;
  for (const std::string_view word : header["viewpoint"]) {
    Scanner number(word);
    append_number(number, Scalar::f32, "the viewpoint", view);
  }
  const std::array<float, 7> at_origin{0, 0, 0, 1, 0, 0, 0};
  const bool has_viewpoint = !view.empty() && view != bytes_of(at_origin);
  if (!has_positions && has_viewpoint) throw Unsupported("it has a viewpoint and no positions");
  if (!has_positions) return std::move(table);
  if (has_viewpoint)
    add_ordered_table(ElementType{Scalar::f32}.over(Bytes::owning(view), {view.size() / 4}), "viewpoint", model);
  return model;
}

}  // namespace ordito::formats
