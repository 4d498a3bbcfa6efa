#pragma once

#include "compare/tensor/tensor_rules.hpp"

namespace ordito::compare {

enum class RowOrder { fixed, free };

/// Element by element, or else a table row by row in any order.
[[nodiscard]] Comparison compare_tensors(const Tensor& a, const Tensor& b, const Limits& limits, RowOrder order);

}  // namespace ordito::compare
