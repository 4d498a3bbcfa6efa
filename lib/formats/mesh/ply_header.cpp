#include "formats/mesh/ply_header.hpp"

#include <set>

#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

Scalar read_type(const Scanner& scanner, std::string_view word) {
  static const std::map<std::string, Scalar> kTypes{
      {"char", Scalar::i8},   {"int8", Scalar::i8},     {"uchar", Scalar::u8},   {"uint8", Scalar::u8},
      {"short", Scalar::i16}, {"int16", Scalar::i16},   {"ushort", Scalar::u16}, {"uint16", Scalar::u16},
      {"int", Scalar::i32},   {"int32", Scalar::i32},   {"uint", Scalar::u32},   {"uint32", Scalar::u32},
      {"int64", Scalar::i64}, {"uint64", Scalar::u64},  {"half", Scalar::f16},   {"float16", Scalar::f16},
      {"float", Scalar::f32}, {"float32", Scalar::f32}, {"double", Scalar::f64}, {"float64", Scalar::f64}};
  const auto type = kTypes.find(lower_case(word));
  if (type == kTypes.end()) scanner.fail("{} is not a PLY type", excerpt(word));
  return type->second;
}

PlyProperty read_property(Scanner& scanner) {
  PlyProperty property{};
  std::string_view word = scanner.word();
  if (word == "list") {
    property.count_type = read_type(scanner, scanner.word());
    word = scanner.word();
  }
  property.type = read_type(scanner, word);
  property.name = scanner.word();
  if (property.name.empty()) scanner.fail_missing("the property's name");
  return property;
}

std::optional<std::endian> read_format(Scanner& scanner) {
  const std::string name = lower_case(scanner.word());
  if (name == "binary_little_endian") return std::endian::little;
  if (name == "binary_big_endian") return std::endian::big;
  if (name != "ascii") scanner.fail("{} is not a PLY format", excerpt(name));
  return std::nullopt;
}

void check_counts(const PlyHeader& header) {
  std::size_t left = header.body.size() + 1;  // The last line needs no ending.
  for (const PlyElement& element : header.elements) {
    std::size_t least = 0;
    for (const PlyProperty& property : element.properties) {
      least += header.order ? size_of(property.count_type.value_or(property.type)) : 2;
    }
    if (least > 0 && element.count > left / least) {
      fail("the file is truncated: its header declares {} of element {}, which the {} bytes after it cannot hold",
           element.count, excerpt(element.name), header.body.size());
    }
    left -= least * element.count;
  }
}

}  // namespace

PlyHeader read_ply_header(std::string_view bytes) {
  Scanner scanner(without_bom(bytes));
  if (!scanner.find_word() || lower_case(scanner.word()) != "ply") scanner.fail("a PLY file starts with 'ply'");
  scanner.rest_of_line();
  const bool lone_cr = scanner.take('\r') && scanner.peek() != '\n';

  PlyHeader header;
  bool has_format = false;
  std::set<std::string> element_names;
  for (;; scanner.next_line()) {
    if (!scanner.find_word()) scanner.fail("the file is truncated: it ends before 'end_header'");
    const std::string keyword = lower_case(scanner.word());
    if (keyword == "end_header") break;
    if (keyword == "format") {
      header.order = read_format(scanner);
      has_format = true;
    } else if (keyword == "element") {
      const std::string name(scanner.word());
      const std::int64_t count = scanner.integer("the element's count");
      if (count < 0) scanner.fail("the count of {} is negative", excerpt(name));
      if (!element_names.insert(name).second) scanner.fail("element {} is declared twice", excerpt(name));
      header.elements.push_back({name, static_cast<std::size_t>(count), {}});
    } else if (keyword == "property") {
      if (header.elements.empty()) scanner.fail("a property comes before any element");
      header.elements.back().properties.push_back(read_property(scanner));
    } else if (keyword != "comment" && keyword != "obj_info" && !header.elements.empty()) {
      // Before the first element a stray line can only be a comment without its keyword, as Blender once wrote.
      if (scanner.at_end()) scanner.fail("the file is truncated: it ends before 'end_header'");
      scanner.fail("{} is not a PLY header line{}", excerpt(keyword),
                   keyword.find("\xC2\xA0") == std::string::npos ? "" : "; it has a non-breaking space in it");
    }
  }
  if (!has_format) scanner.fail("the header has no 'format' line");

  // A binary body may start with any byte, so exactly one line ending is passed.
  scanner.rest_of_line();
  if (!scanner.take('\r') || !lone_cr) scanner.take('\n');
  header.body = scanner.rest();
  check_counts(header);
  return header;
}

}  // namespace ordito::formats
