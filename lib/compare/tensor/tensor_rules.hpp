// The rule for each element of two tensors: the strictest of the columns that it lies in.
#pragma once

#include "compare/rule.hpp"
#include "data/tensor.hpp"

namespace ordito::compare {

/// Whether its rows may be points or records.
[[nodiscard]] inline bool is_table(const Tensor& tensor) {
  constexpr std::size_t kWidest = 64;
  return tensor.shape.size() == 2 && !tensor.complex && !tensor.is_text && tensor.shape[1] > 1 &&
         tensor.shape[1] <= kWidest;
}

class TensorRules {
 public:
  /// For tensors of one shape. `is_decimal` is for numbers that came from text.
  TensorRules(const Tensor& a, const Tensor& b, const Limits& limits, bool is_decimal = false);

  [[nodiscard]] const Rule& at(std::size_t i) const;
  /// The largest differences that the elements from `first` on may have. False unless those are absolute.
  [[nodiscard]] bool limits_from(std::size_t first, std::span<const double> a, std::span<const double> b,
                                 std::span<double> limits) const;
  [[nodiscard]] double least_scale() const { return least_scale_; }

 private:
  struct Axis {
    std::size_t stride;  ///< In elements.
    std::vector<Rule> columns;
  };

  std::vector<Axis> axes_;
  double least_scale_ = HUGE_VAL;
};

}  // namespace ordito::compare
