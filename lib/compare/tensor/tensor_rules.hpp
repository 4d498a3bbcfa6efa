// The rule for each element of two tensors. Columns and components have scales of their own.
#pragma once

#include "compare/scale.hpp"
#include "data/tensor.hpp"

namespace ordito::compare {

class TensorRules {
 public:
  /// For tensors of one shape. `storage` is for numbers that were not stored in the tensors' type.
  TensorRules(const Tensor& a, const Tensor& b, const Tolerance& tolerance, std::optional<Storage> storage = {});

  [[nodiscard]] const Rule& at(std::size_t i) const {
    return stricter(columns_[i / pair_ % columns_.size()], planes_[i / plane_ % planes_.size()]);
  }
  /// For a place in a row, whichever row that is.
  [[nodiscard]] const Rule& in_any_row(std::size_t i) const {
    return stricter(columns_[i / pair_ % columns_.size()], planes_[strictest_plane_]);
  }
  [[nodiscard]] const Rule& strictest() const {
    return stricter(columns_[strictest_column_], planes_[strictest_plane_]);
  }
  /// The absolute limits of the elements from `first` on.
  void limits_from(std::size_t first, std::span<double> limits) const;

 private:
  static const Rule& stricter(const Rule& a, const Rule& b) { return *(b.absolute() < a.absolute() ? &b : &a); }

  void make_rules(const Tensor& a, const Tensor& b, const Tolerance& tolerance, Storage stored);

  std::vector<Rule> columns_;   ///< Along the last axis, or one for all.
  std::vector<Rule> planes_;    ///< Along the first.
  std::vector<double> limits_;  ///< Of the columns, repeated if they are few.
  std::size_t pair_ = 1;        ///< The two parts of a complex number are one quantity.
  std::size_t plane_ = 1;
  std::size_t strictest_column_ = 0;
  std::size_t strictest_plane_ = 0;
};

}  // namespace ordito::compare
