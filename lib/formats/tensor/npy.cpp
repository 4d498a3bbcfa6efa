#include "formats/tensor/npy.hpp"

#include <fmt/ranges.h>

#include <ostream>

#include "base/names.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// A part of the header, which is a Python dictionary. Keys and values take turns among its items.
struct Literal {
  std::string_view text;
  std::vector<Literal> items = {};

  [[nodiscard]] bool is_string() const { return text.starts_with('\'') || text.starts_with('"'); }
  [[nodiscard]] std::string_view unquoted() const { return is_string() ? text.substr(1, text.size() - 2) : text; }
};

Literal read_literal(std::string_view& rest, int depth) {
  constexpr int kDeepest = 64;
  if (depth > kDeepest) fail("the .npy header is nested past the limit of 64 levels");
  const auto skip = [&] { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n,:"), rest.size())); };
  skip();
  if (rest.starts_with("u'")) rest.remove_prefix(1);  // Python 2
  const std::string_view all = rest;
  Literal literal;
  std::size_t length = 1;
  if (const std::size_t kind = std::string_view("([{").find(all.empty() ? ' ' : all[0]); kind < 3) {
    for (rest.remove_prefix(1); skip(), !rest.starts_with(")]}"[kind]);)
      literal.items.push_back(read_literal(rest, depth + 1));
    length += all.size() - rest.size();
  } else if (Literal{all}.is_string()) {
    while (length < all.size() && all[length] != all[0]) length += all[length] == '\\' ? 2 : 1;
    ++length;
  } else {
    length = all.find_first_of(" \t\r\n,:)]}");
  }
  if (length == 0 || length > all.size()) fail("the .npy header is not a whole dictionary");
  literal.text = all.substr(0, length);
  rest = all.substr(length);
  return literal;
}

Shape read_shape(const Literal& tuple) {
  constexpr std::size_t kMostDimensions = 64;
  Shape shape;
  for (const Literal& item : tuple.items) {
    Scanner scanner(item.text);
    std::int64_t size = -1;
    scanner.take_integer(size);
    scanner.take('L');  // Python 2
    if (size >= 0 && scanner.at_end()) shape.push_back(static_cast<std::size_t>(size));
  }
  if (!tuple.text.starts_with('(') || shape.size() != tuple.items.size() || shape.size() > kMostDimensions)
    fail("{} is not a shape", excerpt(tuple.text));
  return shape;
}

[[noreturn]] void refuse_type(const Literal& type) {
  throw Unsupported(fmt::format("its type {} is not one of plain integers or floats",
                                printable(type.text.substr(0, std::min<std::size_t>(type.text.find(','), 60)))));
}

/// Adds the fields of a type that starts at `field.offset`, and gives its size.
std::size_t add_fields(const Literal& type, RecordField field, std::vector<RecordField>& fields) {
  constexpr std::size_t kLargestRecord = std::size_t{1} << 31;
  std::size_t size = 0;
  for (const Literal& member : type.items) {
    if (member.items.size() < 2 || !member.items[0].is_string() || !field.shape.empty()) refuse_type(type);
    const std::string name(member.items[0].unquoted());
    const Shape shape = member.items.size() > 2 ? read_shape(member.items[2]) : Shape{};
    const RecordField inner{
        field.name.empty() || name.empty() ? name : field.name + "." + name, field.offset + size, {}, shape};
    const std::size_t before = fields.size();
    size += count_of({count_of(shape), add_fields(member.items[1], inner, fields)});
    if (name.empty() && member.items[1].unquoted().starts_with("|V")) fields.resize(before);  // Padding.
    if (size > kLargestRecord) fail("a record is past the limit of 2 GiB");
  }
  if (!type.is_string()) return size;
  const std::string_view code = type.unquoted();
  if (const std::optional<ElementType> plain = numpy_type(code)) {
    field.type = *plain;
    size = plain->size();
  } else {
    // Text, a date or a long double: its bytes, and its type in its name.
    std::int64_t count = 0;
    if (code.size() < 3 || code[1] == 'O' || !Scanner(code.substr(2)).take_integer(count) || count < 0)
      refuse_type(type);
    size = count_of({static_cast<std::size_t>(count), code[1] == 'U' ? 4U : 1U});
    field.name += fmt::format("{}({})", field.name.empty() ? "" : " ", code);
    field.shape.push_back(size);
    field.is_text = true;
  }
  fields.push_back(std::move(field));
  return size;
}

struct NpyHeader {
  Literal type;
  bool column_major = false;
  Shape shape;
  Bytes data;
};

NpyHeader read_header(const Source& source) {
  const std::string_view all = source.view();
  if (!all.starts_with("\x93NUMPY"))
    fail("it is not a .npy file{}", all.starts_with("PK") ? ", but a zip archive such as .npz" : "");
  if (all.size() < 12) fail("the file is truncated: it ends in the .npy header");
  if (all[6] < 1 || all[6] > 3 || all[7] != 0)
    fail(".npy version {}.{} is not read, only 1.0 to 3.0", static_cast<int>(all[6]), static_cast<int>(all[7]));
  const std::size_t start = all[6] == 1 ? 10 : 12;
  const std::size_t length = all[6] == 1 ? load<std::uint16_t>(&all[8]) : load<std::uint32_t>(&all[8]);
  if (start + length > all.size()) fail("the file is truncated: it ends in the .npy header");
  if (length > 1 << 24) fail("the .npy header is past the limit of 16 MiB");
  std::string_view rest = all.substr(start, length);
  const Literal dictionary = read_literal(rest, 0);
  const auto value = [&](std::string_view key) -> const Literal& {
    for (std::size_t i = 0; i + 1 < dictionary.items.size(); i += 2) {
      if (dictionary.items[i].unquoted() == key) return dictionary.items[i + 1];
    }
    fail("the .npy header has no '{}'", key);
  };
  const std::string_view order = value("fortran_order").text;
  NpyHeader header{value("descr"), order == "True", read_shape(value("shape")),
                   source.bytes().slice(all.substr(start + length))};
  if (dictionary.items.size() != 6 || !trimmed(rest).empty() || (order != "True" && order != "False"))
    throw Unsupported("its header holds more than a type, an order and a shape");
  return header;
}

Value read_array(const NpyHeader& header) {
  std::vector<RecordField> fields;
  const std::size_t item = add_fields(header.type, {}, fields);
  if (fields.empty()) refuse_type(header.type);
  const std::size_t size = count_of({count_of(header.shape), item});
  if (size > header.data.view().size()) {
    fail("the file is truncated: its shape ({}) needs more than the {} bytes after the header",
         fmt::join(header.shape, ", "), header.data.view().size());
  }
  if (size < header.data.view().size())
    throw Unsupported("more bytes follow the array, as when several are saved to one file");
  return fields_of(header.data, header.shape, dense_strides(header.shape, item, header.column_major), fields);
}

}  // namespace

std::optional<ElementType> numpy_type(std::string_view code) {
  static const std::map<std::string_view, Scalar> kTypes{
      {"b1", Scalar::boolean}, {"i1", Scalar::i8},  {"u1", Scalar::u8},  {"i2", Scalar::i16}, {"u2", Scalar::u16},
      {"i4", Scalar::i32},     {"u4", Scalar::u32}, {"i8", Scalar::i64}, {"u8", Scalar::u64}, {"f2", Scalar::f16},
      {"f4", Scalar::f32},     {"f8", Scalar::f64}, {"c8", Scalar::f32}, {"c16", Scalar::f64}};
  // NumPy has no codes for these, and ml_dtypes gives them these names.
  for (const Scalar type : {Scalar::bf16, Scalar::e4m3, Scalar::e5m2}) {
    if (code == name_of(type)) return ElementType{type};
  }
  const auto found = code.find_first_of("<>|=") == 0 ? kTypes.find(code.substr(1)) : kTypes.end();
  if (found == kTypes.end()) return std::nullopt;
  return ElementType{found->second, code[0] == '>' ? std::endian::big : std::endian::little, code[1] == 'c'};
}

Value read_npy(Source& source) {
  const NpyHeader header = read_header(source);
  if (header.type.unquoted() != "|O") return read_array(header);
  Source pickled = source.with(header.data);
  return read_pickle(pickled);
}

Tensor read_plain_npy(Source& source) {
  const NpyHeader header = read_header(source);
  if (const std::optional<ElementType> type = numpy_type(header.type.unquoted()); !type || type->complex)
    refuse_type(header.type);
  Tensor tensor = std::get<Tensor>(read_array(header));
  if (tensor.size() > kernels::kMaxValues) fail("{} values are past the limit of 2 billion", tensor.size());
  return tensor;
}

void write_npy(std::ostream& out, kernels::Dtype dtype, std::string_view values,
               const std::vector<std::size_t>& shape) {
  static_assert(std::endian::native == std::endian::little);
  constexpr char kNpyHeaderBytes = 118;  // With the 10 before them, a multiple of 64.
  const std::string header = fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                         size_of(dtype), fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  out << "\x93NUMPY\x01" << '\0' << kNpyHeaderBytes << '\0' << fmt::format("{:{}}\n", header, kNpyHeaderBytes - 1)
      << values;
}

}  // namespace ordito::formats
