#pragma once

#include "compare/comparison.hpp"
#include "data/tensor.hpp"

namespace ordito::compare {

/// Element by element, or else row by row in any order.
[[nodiscard]] Comparison compare_tensors(const Tensor& a, const Tensor& b, const Tolerance& tolerance);

}  // namespace ordito::compare
