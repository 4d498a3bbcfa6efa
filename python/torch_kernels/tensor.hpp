// A tensor of PyTorch's as an address and strides. Rearranging its axes here costs nothing, and in Python microseconds.
#pragma once

#include <ordito/ordito.h>

#include <functional>

#include "object.hpp"

namespace ordito::pytorch {

/// The Python module `groups`: what is rare, or is only arithmetic on tensors.
const Object& helpers();

/// Otherwise the call goes to PyTorch's kernel, so nothing may have been written.
void require(bool holds, const char* reason);

struct Tensor {
  explicit Tensor(Object tensor);

  [[nodiscard]] int rank() const { return static_cast<int>(sizes.size()); }
  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] bool is_real() const { return type >= ORDITO_FLOAT16 && type <= ORDITO_FLOAT64; }
  [[nodiscard]] bool is_index() const { return type == ORDITO_INT32 || type == ORDITO_INT64; }
  [[nodiscard]] bool is_complex() const { return type < 0 && dtype.member("is_complex").is_true(); }
  [[nodiscard]] bool has_floats() const;
  /// False if each axis steps over all those with shorter steps, so that no two elements share a place.
  [[nodiscard]] bool may_overlap() const;
  [[nodiscard]] bool may_overlap(const Tensor& other) const;

  /// With the axes of these numbers. Of any other, it has the first place.
  [[nodiscard]] Tensor with_axes(const Integers& order) const;
  [[nodiscard]] Tensor moved(int axis, int place) const;
  [[nodiscard]] Tensor at_least_1d() const;
  /// Its first axes as rows and the others as columns. That is a copy if two strides cannot reach them so.
  [[nodiscard]] Tensor matrix(int row_axes) const;
  [[nodiscard]] ordito_array array() const;
  /// For Python, with the axes that it has now.
  [[nodiscard]] Object view() const { return object.call("as_strided", sizes, strides); }

  Object object;
  Object dtype;
  Integers sizes;
  Integers strides;
  char* data;
  std::int32_t type = -1;  ///< An ordito_type, if there is one for it.
  int device;              ///< -1 for the host.
};

void require_alike(const Tensor& first, const Tensor& second);
void require_real(const Tensor& tensor);

/// Calls the library on that tensor's device and PyTorch's stream, with PyTorch's memory, and without the GIL.
void run(const Tensor& place, std::uint32_t flags, const std::function<ordito_status(const ordito_call*)>& work);

}  // namespace ordito::pytorch
