// An array of numbers, left where and as its file stores them.
#pragma once

#include "base/files.hpp"
#include "data/scalar.hpp"

namespace ordito {

/// Elements are numbered in C order, whatever their layout.
struct Tensor {
  Bytes owner;
  std::string_view data;  ///< Within `owner`.
  Scalar type = Scalar::f32;
  std::vector<std::size_t> shape = {};
  std::endian order = std::endian::little;
  bool column_major = false;

  [[nodiscard]] std::size_t size() const { return data.size() / size_of(type); }
  [[nodiscard]] bool is_whole() const { return precision_of(type) == Precision::integer; }

  /// The nearest double, which is the element itself unless `lacks(i)` says otherwise.
  [[nodiscard]] double operator[](std::size_t i) const { return load(type, element(i), order); }
  /// What a double cannot hold of a 64-bit integer; 0 for any other type.
  [[nodiscard]] std::int64_t lacks(std::size_t i) const {
    return type == Scalar::i64 || type == Scalar::u64 ? low_bits(i) : 0;
  }
  /// With all its digits.
  [[nodiscard]] std::string text(std::size_t i) const;

  [[nodiscard]] std::vector<float> floats(Rounding& rounding) const;
  /// Refuses a tensor that is not of integers from 0 to the limit on groups.
  [[nodiscard]] std::vector<std::int32_t> indices() const;

 private:
  [[nodiscard]] const char* element(std::size_t i) const {
    return data.data() + (column_major ? transposed(i) : i) * size_of(type);
  }
  [[nodiscard]] std::size_t transposed(std::size_t i) const;
  [[nodiscard]] __int128_t whole(std::size_t i) const;
  [[nodiscard]] std::int64_t low_bits(std::size_t i) const;
};

}  // namespace ordito
