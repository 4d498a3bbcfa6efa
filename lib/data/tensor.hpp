// An array of numbers, left where and as its file stores them.
#pragma once

#include "base/files.hpp"
#include "data/scalar.hpp"

namespace ordito {

using Shape = std::vector<std::size_t>;

/// The product, or 2^60 if it would be more.
[[nodiscard]] std::size_t count_of(const Shape& shape);

/// The steps in bytes between the neighbours on each axis, where the last axis, or else the first, runs fastest.
[[nodiscard]] Shape dense_strides(const Shape& shape, std::size_t item_bytes, bool column_major = false);

/// Elements are numbered in C order, whatever their layout.
struct Tensor {
  Bytes owner;
  std::string_view data;  ///< Within `owner`.
  Scalar type = Scalar::f32;
  Shape shape = {};
  std::endian order = std::endian::little;
  Shape strides = {};          ///< In bytes. Empty if the elements fill `data` in C order.
  bool complex = false;        ///< The last axis is not the file's: it has the real and the imaginary part.
  bool rows_in_order = false;  ///< Its rows cannot be points or records, as in a network's weights.
  bool is_text = false;        ///< The last axis is not the file's: it has the bytes of a string, a date or the like.
  bool is_positions = false;

  [[nodiscard]] std::size_t size() const { return strides.empty() ? data.size() / size_of(type) : count_of(shape); }
  [[nodiscard]] bool is_whole() const { return precision_of(type) == Precision::integer; }

  /// The nearest double, which is the element itself unless `lacks(i)` says otherwise.
  [[nodiscard]] double operator[](std::size_t i) const { return load(type, element(i), order); }
  /// Several at once, from `first` on.
  void read(std::size_t first, std::span<double> values) const;
  /// Says that these elements have been read, so that a large file need not stay in memory.
  void passed(std::size_t first, std::size_t count) const;
  /// What a double cannot hold of a 64-bit integer; 0 for any other type.
  [[nodiscard]] std::int64_t lacks(std::size_t i) const {
    return type == Scalar::i64 || type == Scalar::u64 ? low_bits(i) : 0;
  }
  /// With all its digits.
  [[nodiscard]] std::string text(std::size_t i) const;

  /// Such as "complex64".
  [[nodiscard]] std::string type_name() const;

  /// Makes each element a pair of `type`. To be called before `fit`.
  void make_complex();
  /// Cuts `data` to what the shape and the strides reach, and refuses a tensor that reaches past it.
  void fit();

  [[nodiscard]] std::vector<float> floats(Rounding& rounding) const;
  /// Refuses a tensor that is not of integers from 0 to the limit on groups.
  [[nodiscard]] std::vector<std::int32_t> indices() const;

 private:
  [[nodiscard]] const char* element(std::size_t i) const {
    return data.data() + (strides.empty() ? i * size_of(type) : offset_of(i));
  }
  [[nodiscard]] std::size_t offset_of(std::size_t i) const;
  [[nodiscard]] __int128_t whole(std::size_t i) const;
  [[nodiscard]] std::int64_t low_bits(std::size_t i) const;
};

/// One that holds a copy of the values.
[[nodiscard]] Tensor tensor_of(std::span<const double> values, Shape shape);
[[nodiscard]] Tensor tensor_of(std::span<const std::int64_t> values, Shape shape);

/// Adds a tensor's rows to a table from `first_row` on: as the column `name`, or as `name[k]` if they are wider.
void add_columns(const Tensor& tensor, const std::string& name, Table& table, std::size_t first_row = 0);

}  // namespace ordito
