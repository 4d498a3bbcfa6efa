// Two tensors of one shape, as rows that may come in any order. The rows are read where they lie.
#pragma once

#include <functional>

#include "compare/cells.hpp"
#include "compare/match_rows.hpp"
#include "data/tensor.hpp"

namespace ordito::compare {

class TensorRows {
 public:
  TensorRows(const Tensor& a, const Tensor& b, const Rule& rule, std::size_t width)
      : a_(a), b_(b), rule_(rule), width_(width), count_(static_cast<Row>(a.size() / width)) {}

  /// Whether they are the same rows in some order. Two that are not pass by chance once in 2^64.
  [[nodiscard]] bool are_permuted() const;
  /// For rows that are permuted.
  [[nodiscard]] Comparison first_displacement() const;

  /// The comparison under an order that brings every row within the tolerance, if one is found.
  [[nodiscard]] std::optional<Comparison> matched() const;

 private:
  [[nodiscard]] std::uint64_t hash(const Tensor& tensor, Row row) const;
  [[nodiscard]] double excess(Row a, Row b) const;
  [[nodiscard]] bool has_stranded_row(const std::function<bool(Row)>& is_suspect) const;
  [[nodiscard]] Cells cells_of(const Tensor& tensor) const;
  void pair_in_cell(Cells::Rows a, Cells::Rows b, std::vector<Row>& in_b) const;
  [[nodiscard]] bool pair_the_rest(std::vector<Row>& in_b) const;

  const Tensor& a_;
  const Tensor& b_;
  const Rule& rule_;
  std::size_t width_;
  Row count_;
};

}  // namespace ordito::compare
