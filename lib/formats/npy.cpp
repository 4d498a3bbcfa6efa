#include "formats/npy.hpp"

#include <fmt/ranges.h>

#include <ostream>

#include "base/digest.hpp"
#include "formats/scanner.hpp"

namespace ordito::io {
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

}  // namespace

NpyFile::NpyFile(Bytes bytes) : bytes_(std::move(bytes)) {
  const std::string_view all = bytes_.view();
  if (!is_npy(all)) fail("it is not a .npy file{}", all.starts_with("PK") ? ", but a zip archive such as .npz" : "");
  if (all.size() < 12) fail("the file is truncated: it ends in the .npy header");
  if (all[6] < 1 || all[6] > 3) fail(".npy version {} is not read, only 1 to 3", static_cast<int>(all[6]));
  const std::size_t start = all[6] == 1 ? 10 : 12;
  const std::size_t length = all[6] == 1 ? load<std::uint16_t>(&all[8]) : load<std::uint32_t>(&all[8]);
  if (start + length > all.size()) fail("the file is truncated: it ends in the .npy header");
  read_header(all.substr(start, length));

  data_ = all.substr(start + length);
  double declared = 1;
  for (const std::size_t size : shape_) declared = std::min(declared * static_cast<double>(size), 1e30);
  if (declared * static_cast<double>(size_of(type_)) > static_cast<double>(data_.size())) {
    fail("the file is truncated: its shape ({}) needs more than the {} bytes after the header", fmt::join(shape_, ", "),
         data_.size());
  }
  size_ = static_cast<std::size_t>(declared);
  if (size_ > kernels::kMaxValues) fail("{} values are past the limit of 2 billion", size_);
  if (size_ * size_of(type_) < data_.size()) {
    throw UnsupportedArray("more bytes follow the array, as when several are saved to one file");
  }
}

void NpyFile::read_header(std::string_view header) {
  static const std::map<std::string_view, Scalar> kTypes{{"b1", Scalar::u8},  {"i1", Scalar::i8},  {"u1", Scalar::u8},
                                                         {"i2", Scalar::i16}, {"u2", Scalar::u16}, {"i4", Scalar::i32},
                                                         {"u4", Scalar::u32}, {"i8", Scalar::i64}, {"u8", Scalar::u64},
                                                         {"f2", Scalar::f16}, {"f4", Scalar::f32}, {"f8", Scalar::f64}};
  const std::string_view type = header_value(header, "descr");
  if (type.size() < 5 || type[4] != type[0] || !kTypes.contains(type.substr(2, 2))) {
    throw UnsupportedArray(
        fmt::format("its type {} is not one of plain integers or floats", printable(type.substr(0, type.find(',')))));
  }
  type_ = kTypes.at(type.substr(2, 2));
  order_ = type[1] == '>' ? std::endian::big : std::endian::little;
  fortran_order_ = header_value(header, "fortran_order").starts_with("True");
  shape_ = read_shape(header_value(header, "shape"));
}

const char* NpyFile::element(std::size_t i) const {
  std::size_t place = i;
  if (fortran_order_) {
    place = 0;
    for (auto size = shape_.rbegin(); size != shape_.rend(); i /= *size++) place = place * *size + i % *size;
  }
  return data_.data() + place * size_of(type_);
}

std::vector<float> NpyFile::floats(Rounding& rounding) const {
  std::vector<float> values(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    values[i] = rounding.round(load(type_, element(i), order_));
    // Through a double, a 64-bit integer would be rounded twice.
    if (type_ == Scalar::i64) values[i] = static_cast<float>(load<std::int64_t>(element(i), order_));
    if (type_ == Scalar::u64) values[i] = static_cast<float>(load<std::uint64_t>(element(i), order_));
  }
  return values;
}

std::vector<std::int32_t> NpyFile::indices() const {
  if (size_ > 0 && precision_of(type_) != Precision::integer)
    fail("an index must hold integers, and this holds floats");
  std::vector<std::int32_t> values(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    const double index = load(type_, element(i), order_);
    if (index < 0) fail("index {} is {:.0f}, which is out of range: groups count from 0", i, index);
    if (index >= kernels::kMaxValues) fail("index {} is {:.0f}, which is past the limit of 2 billion groups", i, index);
    values[i] = static_cast<std::int32_t>(index);
  }
  return values;
}

Array NpyFile::array() const {
  Array array{shape_, {"value", precision_of(type_), std::vector<double>(size_)}, {}};
  for (std::size_t i = 0; i < size_; ++i) {
    const double value = array.column.values[i] = load(type_, element(i), order_);
    if ((type_ == Scalar::i64 || type_ == Scalar::u64) && std::abs(value) >= 0x1p53) {
      array.remainders.resize(size_);
      const __int128_t exact = type_ == Scalar::i64 ? __int128_t{load<std::int64_t>(element(i), order_)}
                                                    : __int128_t{load<std::uint64_t>(element(i), order_)};
      array.remainders[i] = static_cast<double>(exact - static_cast<__int128_t>(value));
    }
  }
  return array;
}

void write_npy(std::ostream& out, std::span<const float> values, const std::vector<std::size_t>& shape) {
  static_assert(std::endian::native == std::endian::little);
  constexpr char kHeaderBytes = 118;  // With the 10 before them, a multiple of 64.
  const std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}{}), }}",
                                         fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  out << "\x93NUMPY\x01" << '\0' << kHeaderBytes << '\0' << fmt::format("{:{}}\n", header, kHeaderBytes - 1)
      << bytes_of(values);
}

}  // namespace ordito::io
