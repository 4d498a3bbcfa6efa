#include "formats/numbers.hpp"

#include <charconv>

#include "base/names.hpp"

namespace ordito::formats {
namespace {

template <class T>
void append(T value, std::size_t size, std::string& bytes) {
  static_assert(std::endian::native == std::endian::little);
  bytes.append(reinterpret_cast<const char*>(&value), size);
}

__int128_t read_whole(Scanner& scanner, const char* what) {
  constexpr std::int64_t kExact = 1'000'000'000'000'000;
  Scanner again = scanner;
  const std::int64_t small = scanner.integer(what);
  if (std::abs(small) < kExact) return small;
  const std::string_view word = again.word();
  const std::string_view digits = word.substr(word[0] == '-' || word[0] == '+' ? 1 : 0);
  std::uint64_t size = 0;
  const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
  if (status != std::errc() || end != digits.data() + digits.size())
    scanner.fail_number(word.data(), what, "a whole number of 64 bits");
  return small < 0 ? -__int128_t{size} : __int128_t{size};
}

}  // namespace

Tensor ElementType::over(const Bytes& data, Shape shape, Shape strides) const {
  Tensor tensor{data, data.view(), scalar, std::move(shape), order, std::move(strides)};
  if (complex) tensor.make_complex();
  tensor.fit();
  return tensor;
}

Value fields_of(const Bytes& data, const Shape& shape, const Shape& strides, const std::vector<RecordField>& fields) {
  Parts parts;
  for (const RecordField& field : fields) {
    Shape whole_shape = shape;
    Shape whole_strides = strides;
    whole_shape.insert(whole_shape.end(), field.shape.begin(), field.shape.end());
    for (const std::size_t stride : dense_strides(field.shape, field.type.size())) whole_strides.push_back(stride);
    const Bytes from = data.slice(data.view().substr(std::min(field.offset, data.view().size())));
    Tensor tensor = field.type.over(from, std::move(whole_shape), std::move(whole_strides));
    tensor.is_text = field.is_text;
    if (fields.size() == 1 && field.name.empty()) return tensor;
    parts.contents.push_back({field.name, {}, std::move(tensor)});
  }
  return parts;
}

void append_number(Scanner& scanner, Scalar type, const char* what, std::string& bytes) {
  if (type == Scalar::f32) return append(scanner.real<float>(what), sizeof(float), bytes);
  if (type == Scalar::f64) return append(scanner.real<double>(what), sizeof(double), bytes);
  const __int128_t value = read_whole(scanner, what);
  // Writers do not agree on whether a char has a sign, so the bits are what counts.
  const __int128_t range = __int128_t{1} << (8 * size_of(type));
  if (value < -range / 2 || value >= range) scanner.fail("{} is {}, which {} cannot hold", what, value, name_of(type));
  append(static_cast<std::uint64_t>(value), size_of(type), bytes);
}

// Flattened, since a unity build spends its allowance for inlining before it comes to this loop.
[[gnu::flatten]] Tensor read_numbers(Scanner& scanner, Scalar type, const Shape& shape, const char* what) {
  const std::size_t count = count_of(shape);
  check_fits(count, scanner.remaining(), "numbers");
  std::string bytes;
  bytes.reserve(count * size_of(type));
  for (std::size_t i = 0; i < count; ++i) {
    scanner.find_word();
    append_number(scanner, type, what, bytes);
  }
  return ElementType{type}.over(Bytes::owning(std::move(bytes)), shape);
}

void check_fits(std::uint64_t count, std::size_t bytes_left, std::string_view things) {
  if (count > bytes_left)
    fail("the file is truncated: it declares {} {}, and {} left", count, things,
         counted(bytes_left, "byte is", "bytes are"));
}

std::string_view take_bytes(std::string_view& rest, std::uint64_t size, std::string_view things) {
  check_fits(size, rest.size(), things);
  return std::exchange(rest, rest.substr(size)).substr(0, size);
}

}  // namespace ordito::formats
