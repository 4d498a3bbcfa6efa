#include "formats/npy.hpp"

#include <fmt/ranges.h>

#include <ostream>

#include "base/digest.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

/// What follows a key in the header, which is a Python dictionary.
std::string_view header_value(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) fail("the .npy header has no '{}'", key);
  return trimmed(header.substr(colon + 1));
}

std::vector<std::size_t> read_shape(std::string_view text) {
  constexpr std::size_t kMostDimensions = 64;
  Scanner scanner(text);
  std::vector<std::size_t> shape;
  const bool opened = scanner.take('(');
  for (std::int64_t size = 0; opened && scanner.has_word() && scanner.take_integer(size) && size >= 0;) {
    shape.push_back(static_cast<std::size_t>(size));
    scanner.take('L');  // Python 2
    scanner.has_word();
    scanner.take(',');
  }
  if (!opened || !scanner.take(')') || shape.size() > kMostDimensions) fail("{} is not a shape", excerpt(text));
  return shape;
}

void read_header(std::string_view header, Tensor& tensor) {
  static const std::map<std::string_view, Scalar> kTypes{{"b1", Scalar::u8},  {"i1", Scalar::i8},  {"u1", Scalar::u8},
                                                         {"i2", Scalar::i16}, {"u2", Scalar::u16}, {"i4", Scalar::i32},
                                                         {"u4", Scalar::u32}, {"i8", Scalar::i64}, {"u8", Scalar::u64},
                                                         {"f2", Scalar::f16}, {"f4", Scalar::f32}, {"f8", Scalar::f64}};
  const std::string_view type = header_value(header, "descr");
  if (type.size() < 5 || type[4] != type[0] || !kTypes.contains(type.substr(2, 2))) {
    throw Unsupported(
        fmt::format("its type {} is not one of plain integers or floats", printable(type.substr(0, type.find(',')))));
  }
  tensor.type = kTypes.at(type.substr(2, 2));
  tensor.order = type[1] == '>' ? std::endian::big : std::endian::little;
  const bool column_major = header_value(header, "fortran_order").starts_with("True");
  tensor.shape = read_shape(header_value(header, "shape"));
  if (column_major) tensor.strides = dense_strides(tensor.shape, size_of(tensor.type), true);

  // All that is not punctuation must have been understood.
  const auto letters_of = [](std::string text) {
    std::erase_if(text, [](char c) { return std::string_view(" \n{}():,'\"L<>|=").find(c) != std::string_view::npos; });
    std::ranges::sort(text);
    return text;
  };
  if (letters_of(std::string(header)) !=
      letters_of(fmt::format("descr{}fortran_order{}shape{}", type.substr(2, 2), column_major ? "True" : "False",
                             fmt::join(tensor.shape, ""))))
    throw Unsupported("its header holds more than a type, an order and a shape");
}

}  // namespace

Tensor read_npy(Source& source) {
  const std::string_view all = source.view();
  if (!all.starts_with("\x93NUMPY"))
    fail("it is not a .npy file{}", all.starts_with("PK") ? ", but a zip archive such as .npz" : "");
  if (all.size() < 12) fail("the file is truncated: it ends in the .npy header");
  if (all[6] < 1 || all[6] > 3 || all[7] != 0)
    fail(".npy version {}.{} is not read, only 1.0 to 3.0", static_cast<int>(all[6]), static_cast<int>(all[7]));
  const std::size_t start = all[6] == 1 ? 10 : 12;
  const std::size_t length = all[6] == 1 ? load<std::uint16_t>(&all[8]) : load<std::uint32_t>(&all[8]);
  if (start + length > all.size()) fail("the file is truncated: it ends in the .npy header");
  Tensor tensor{source.bytes(), all.substr(start + length)};
  read_header(all.substr(start, length), tensor);

  double declared = 1;
  for (const std::size_t size : tensor.shape) declared = std::min(declared * static_cast<double>(size), 1e30);
  if (declared * static_cast<double>(size_of(tensor.type)) > static_cast<double>(tensor.data.size())) {
    fail("the file is truncated: its shape ({}) needs more than the {} bytes after the header",
         fmt::join(tensor.shape, ", "), tensor.data.size());
  }
  const auto count = static_cast<std::size_t>(declared);
  if (count > kernels::kMaxValues) fail("{} values are past the limit of 2 billion", count);
  if (count * size_of(tensor.type) < tensor.data.size()) {
    throw Unsupported("more bytes follow the array, as when several are saved to one file");
  }
  return tensor;
}

void write_npy(std::ostream& out, std::span<const float> values, const std::vector<std::size_t>& shape) {
  static_assert(std::endian::native == std::endian::little);
  constexpr char kHeaderBytes = 118;  // With the 10 before them, a multiple of 64.
  const std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                         fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  out << "\x93NUMPY\x01" << '\0' << kHeaderBytes << '\0' << fmt::format("{:{}}\n", header, kHeaderBytes - 1)
      << bytes_of(values);
}

}  // namespace ordito::formats
