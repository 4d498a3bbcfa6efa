#pragma once

#include "compare/tensor/tensor_rules.hpp"

namespace ordito::compare {

/// Whether its rows may be points, whose order can differ.
[[nodiscard]] inline bool may_be_points(const Tensor& tensor) {
  constexpr std::size_t kWidest = 64;
  return tensor.shape.size() == 2 && !tensor.complex && !tensor.is_text && tensor.shape[1] > 1 &&
         tensor.shape[1] <= kWidest;
}

/// Element by element, or else row by row in any order.
[[nodiscard]] Comparison compare_tensors(const Tensor& a, const Tensor& b, const Tolerance& tolerance);

}  // namespace ordito::compare
