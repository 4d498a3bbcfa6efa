#include "tensor.hpp"

#include <algorithm>
#include <numeric>
#include <string>

namespace ordito::pytorch {
namespace {

char* end_of(const Tensor& tensor) {
  std::int64_t span = 1;
  for (int axis = 0; axis < tensor.rank(); ++axis) span += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  return tensor.data + span * tensor.dtype.member("itemsize").integer();
}

}  // namespace

void require(bool holds, const char* reason) {
  if (!holds) raise(helpers().member("Declined").get(), reason);
}

void require_alike(const Tensor& first, const Tensor& second) {
  require(first.dtype.is(second.dtype) && first.device == second.device, "its tensors differ in type or device");
}

void require_real(const Tensor& tensor) {
  if (!tensor.is_real()) require(false, ("it is of " + std::string(tensor.dtype.call("__repr__").text())).c_str());
}

Tensor::Tensor(Object tensor)
    : object(std::move(tensor)),
      dtype(object.member("dtype")),
      sizes(object.member("shape").integers()),
      strides(object.call("stride").integers()),
      data(reinterpret_cast<char*>(object.call("data_ptr").integer())),  // NOLINT(performance-no-int-to-ptr)
      device(static_cast<int>(object.call("get_device").integer())) {
  const Object types = helpers().member("TYPES");
  for (int each = ORDITO_FLOAT16; each <= ORDITO_INT64 && type < 0; ++each)
    if (types.item(each).is(dtype)) type = each;
}

std::int64_t Tensor::count() const {
  return std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

bool Tensor::has_floats() const {
  return is_real() || is_complex() || (type < 0 && dtype.member("is_floating_point").is_true());
}

bool Tensor::may_overlap() const {
  if (count() == 0) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (int axis = 0; axis < rank(); ++axis)
    if (sizes[axis] > 1) axes.emplace_back(strides[axis], sizes[axis]);
  std::ranges::sort(axes);
  std::int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += (size - 1) * stride;
  }
  return false;
}

bool Tensor::may_overlap(const Tensor& other) const { return data < end_of(other) && other.data < end_of(*this); }

Tensor Tensor::with_axes(const Integers& order) const {
  Tensor chosen = *this;
  chosen.sizes.clear();
  chosen.strides.clear();
  for (const std::int64_t axis : order) {
    chosen.sizes.push_back(sizes.at(axis));
    chosen.strides.push_back(strides.at(axis));
  }
  return chosen;
}

Tensor Tensor::moved(int axis, int place) const {
  require(axis >= 0 && place >= 0 && std::max(axis, place) < rank(), "its axes do not fit");
  Integers order;
  for (int each = 0; each < rank(); ++each)
    if (each != axis) order.push_back(each);
  order.insert(order.begin() + place, axis);
  return with_axes(order);
}

Tensor Tensor::at_least_1d() const {
  Tensor wide = *this;
  if (rank() == 0) wide.sizes = wide.strides = {1};
  return wide;
}

Tensor Tensor::matrix(int row_axes) const {
  ordito_array merged{};
  if (ordito_merge_axes(rank(), sizes.data(), strides.data(), row_axes, &merged) == 0)
    return Tensor(view().call("contiguous")).matrix(row_axes);
  Tensor flat = *this;
  flat.sizes = {merged.rows, merged.columns};
  flat.strides = {merged.rows == 1 ? merged.columns : merged.row_stride, merged.column_stride};
  return flat;
}

ordito_array Tensor::array() const { return {data, type, sizes.at(0), sizes.at(1), strides[0], strides[1]}; }

}  // namespace ordito::pytorch
