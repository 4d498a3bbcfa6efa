#include "data/tensor.hpp"

#include "base/error.hpp"
#include "job.hpp"

namespace ordito {

std::size_t Tensor::transposed(std::size_t i) const {
  std::size_t place = 0;
  for (auto size = shape.rbegin(); size != shape.rend(); i /= *size++) place = place * *size + i % *size;
  return place;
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

}  // namespace ordito
