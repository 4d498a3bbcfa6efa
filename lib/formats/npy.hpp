// NumPy's .npy files, versions 1 to 3, in either byte order and either layout.
#pragma once

#include "data/array.hpp"
#include "data/scalar.hpp"
#include "formats/source.hpp"

namespace ordito::io {

[[nodiscard]] inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

/// An array of something other than plain numbers.
class UnsupportedArray : public Error {
 public:
  using Error::Error;
};

class NpyFile {
 public:
  explicit NpyFile(Bytes bytes);

  [[nodiscard]] const std::vector<std::size_t>& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // These three give the values in C order.
  [[nodiscard]] std::vector<float> floats(Rounding& rounding) const;
  /// Refuses an array that is not of integers from 0 to the limit on groups.
  [[nodiscard]] std::vector<std::int32_t> indices() const;
  [[nodiscard]] Array array() const;

 private:
  void read_header(std::string_view header);
  [[nodiscard]] const char* element(std::size_t i) const;

  Bytes bytes_;
  std::string_view data_;
  std::vector<std::size_t> shape_;
  std::size_t size_ = 1;
  Scalar type_ = Scalar::f32;
  std::endian order_ = std::endian::little;
  bool fortran_order_ = false;
};

void write_npy(std::ostream& out, std::span<const float> values, const std::vector<std::size_t>& shape);

}  // namespace ordito::io
