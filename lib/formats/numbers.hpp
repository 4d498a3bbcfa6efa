// Arrays of numbers as files declare them, in binary or in text.
#pragma once

#include "formats/scanner.hpp"

namespace ordito::formats {

struct ElementType {
  Scalar scalar = Scalar::u8;
  std::endian order = std::endian::little;
  bool complex = false;

  [[nodiscard]] std::size_t size() const { return size_of(scalar) * (complex ? 2 : 1); }

  /// Throws unless `data` holds all that the shape and the strides reach.
  [[nodiscard]] Tensor over(const Bytes& data, Shape shape, Shape strides = {}) const;
};

/// One member of each record of an array.
struct RecordField {
  std::string name;
  std::size_t offset = 0;
  ElementType type = {};
  Shape shape = {};
  bool is_text = false;  ///< As a Tensor's.
};

/// A tensor for each field, where it lies. One field without a name is the tensor itself.
[[nodiscard]] Value fields_of(const Bytes& data, const Shape& shape, const Shape& strides,
                              const std::vector<RecordField>& fields);

/// Appends the next word to `bytes` as the nearest value of a type of 32 or 64 bits, or as an integer of any size.
void append_number(Scanner& scanner, Scalar type, const char* what, std::string& bytes);

/// The next words, on any lines.
[[nodiscard]] Tensor read_numbers(Scanner& scanner, Scalar type, const Shape& shape, const char* what);

/// Refuses a count of things that each take a byte at least, before memory is taken for them.
void check_fits(std::uint64_t count, std::size_t bytes_left, std::string_view things);
/// Removes so many bytes from the start of `rest`, and gives them. Refuses more than there are.
std::string_view take_bytes(std::string_view& rest, std::uint64_t size, std::string_view things);

}  // namespace ordito::formats
