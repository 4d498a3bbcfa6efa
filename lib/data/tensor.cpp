#include "data/tensor.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/names.hpp"
#include "sizes.hpp"

namespace ordito {
namespace {

constexpr std::size_t kHuge = std::size_t{1} << 60;

std::size_t product(std::size_t a, std::size_t b) {
  return static_cast<std::size_t>(std::min<__uint128_t>(__uint128_t{a} * b, kHuge));
}

template <Scalar kType>
void read_dense(const char* bytes, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load(kType, bytes + i * size_of(kType));
}

template <class T>
Tensor copy_of(std::span<const T> values, Scalar type, Shape shape) {
  const Bytes bytes = Bytes::owning(std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
  return {bytes, bytes.view(), type, std::move(shape), std::endian::native};
}

}  // namespace

std::size_t count_of(const Shape& shape) {
  std::size_t count = 1;
  for (const std::size_t size : shape) count = product(count, size);
  return count;
}

Shape dense_strides(const Shape& shape, std::size_t item_bytes, bool column_major) {
  Shape strides(shape.size());
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = column_major ? k : shape.size() - 1 - k;
    strides[axis] = std::exchange(item_bytes, product(item_bytes, shape[axis]));
  }
  return strides;
}

std::size_t Tensor::offset_of(std::size_t i) const {
  std::size_t offset = 0;
  for (std::size_t k = shape.size(); k-- > 0; i /= shape[k]) offset += i % shape[k] * strides[k];
  return offset;
}

void Tensor::read(std::size_t first, std::span<double> values) const {
  if (values.empty()) return;
  if (strides.empty() && order == std::endian::little) {
    if (type == Scalar::f32) return read_dense<Scalar::f32>(element(first), values);
    if (type == Scalar::f64) return read_dense<Scalar::f64>(element(first), values);
    if (type == Scalar::bf16) return read_dense<Scalar::bf16>(element(first), values);
    if (type == Scalar::u8) return read_dense<Scalar::u8>(element(first), values);
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = (*this)[first + i];
}

void Tensor::passed(std::size_t first, std::size_t count) const {
  if (strides.empty()) owner.release(data.substr(first * size_of(type), count * size_of(type)));
}

std::string Tensor::type_name() const {
  return complex ? fmt::format("complex{}", 16 * size_of(type)) : std::string(name_of(type));
}

void Tensor::make_complex() {
  complex = true;
  shape.push_back(2);
  if (!strides.empty()) strides.push_back(size_of(type));
}

void Tensor::fit() {
  const Shape dense = dense_strides(shape, size_of(type));
  if (strides.empty()) strides = dense;
  std::size_t reach = size_of(type);
  bool is_dense = true;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    reach = std::min(reach + product(shape[k] - 1, strides[k]), kHuge);
    is_dense = is_dense && (shape[k] == 1 || strides[k] == dense[k]);
  }
  if (count_of(shape) == 0) reach = 0;
  if (reach > data.size()) {
    fail("the file is truncated: the shape ({}) needs more than the {} bytes that there are", fmt::join(shape, ", "),
         data.size());
  }
  data = data.substr(0, reach);
  if (is_dense || reach == 0) strides.clear();
}

__int128_t Tensor::whole(std::size_t i) const {
  if (type == Scalar::i64) return load<std::int64_t>(element(i), order);
  return type == Scalar::u64 ? load<std::uint64_t>(element(i), order) : static_cast<__int128_t>((*this)[i]);
}

std::int64_t Tensor::low_bits(std::size_t i) const {
  const double nearest = (*this)[i];
  return std::abs(nearest) < 0x1p53 ? 0 : static_cast<std::int64_t>(whole(i) - static_cast<__int128_t>(nearest));
}

std::string Tensor::text(std::size_t i) const {
  return is_whole() ? fmt::format("{}", whole(i)) : fmt::format("{}", (*this)[i]);
}

std::vector<float> Tensor::floats(Rounding& rounding) const {
  std::vector<float> values(size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = rounding.round((*this)[i]);
    if (lacks(i) != 0) values[i] = static_cast<float>(whole(i));  // Through a double it would be rounded twice.
  }
  return values;
}

std::vector<std::int32_t> Tensor::indices() const {
  if (size() > 0 && !is_whole()) fail("an index must hold integers, and this holds floats");
  std::vector<std::int32_t> values(size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double index = (*this)[i];
    if (index < 0) fail("index {} is {}, which is out of range: groups count from 0", i, text(i));
    if (index >= kernels::kMaxValues) fail("index {} is {}, which is past the limit of 2 billion groups", i, text(i));
    values[i] = static_cast<std::int32_t>(index);
  }
  return values;
}

Tensor tensor_of(std::span<const double> values, Shape shape) { return copy_of(values, Scalar::f64, std::move(shape)); }

Tensor tensor_of(std::span<const std::int64_t> values, Shape shape) {
  return copy_of(values, Scalar::i64, std::move(shape));
}

void add_columns(const Tensor& tensor, const std::string& name, Table& table, std::size_t first_row) {
  const std::size_t rows = tensor.shape.empty() ? 1 : tensor.shape[0];
  const std::size_t width = rows == 0 ? 0 : tensor.size() / rows;
  const bool is_long = tensor.type == Scalar::i64 || tensor.type == Scalar::u64;
  for (std::size_t k = 0; k < width; ++k) {
    const std::string own = width == 1 ? name : fmt::format("{}[{}]", name, k);
    std::vector<double>& values = table.column(own, precision_of(tensor.type)).values;
    values.resize(first_row + rows, kAbsent);
    for (std::size_t row = 0; row < rows; ++row) values[first_row + row] = tensor[row * width + k];
    for (std::size_t row = 0; is_long && row < rows; ++row) {
      if (std::abs(values[first_row + row]) < 0x1p53) continue;
      table.set(own + ", low bits", Precision::integer, first_row + row,
                static_cast<double>(tensor.lacks(row * width + k)));
    }
  }
}

}  // namespace ordito
