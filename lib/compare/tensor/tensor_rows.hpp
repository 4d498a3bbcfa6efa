// Pairs of tensors of one length, as rows that may come in any order. The rows are read where they lie.
#pragma once

#include <functional>

#include "compare/match/cells.hpp"
#include "compare/match/match_rows.hpp"
#include "compare/tensor/tensor_rules.hpp"

namespace ordito::compare {

/// Two tensors of one shape, which give each row `width` of its values.
struct Strand {
  std::array<const Tensor*, 2> sides;
  TensorRules rules;
  std::size_t width;
  std::string name = {};
};

class TensorRows {
 public:
  explicit TensorRows(std::vector<Strand> strands);

  /// Whether they are the same rows in some order. Two that are not pass by chance once in 2^64.
  [[nodiscard]] bool are_permuted() const;
  /// For rows that are permuted.
  [[nodiscard]] Comparison first_displacement() const;
  /// For rows that are permuted: each row's number in B.
  [[nodiscard]] std::vector<Row> permutation() const;

  /// The same for an order that brings every row within the tolerance, if one is found.
  [[nodiscard]] std::optional<std::vector<Row>> matched() const;
  [[nodiscard]] Comparison measured(std::span<const Row> in_b) const;

 private:
  struct Lane {
    const Strand* strand;
    std::size_t column;
    Rule rule;

    [[nodiscard]] double at(std::size_t side, std::size_t row) const {
      return (*strand->sides[side])[row * strand->width + column];
    }
    [[nodiscard]] std::int64_t lacks(std::size_t side, std::size_t row) const {
      return strand->sides[side]->lacks(row * strand->width + column);
    }
  };

  [[nodiscard]] std::uint64_t hash(std::size_t side, Row row) const;
  [[nodiscard]] double excess(Row a, Row b) const;
  [[nodiscard]] bool has_stranded_row(const std::function<bool(Row)>& is_suspect) const;
  [[nodiscard]] Cells cells_of(std::size_t side) const;
  void pair_in_cell(Cells::Rows a, Cells::Rows b, std::vector<Row>& in_b) const;
  [[nodiscard]] bool pair_the_rest(std::vector<Row>& in_b) const;

  std::vector<Strand> strands_;
  std::vector<Lane> lanes_;
  Row count_;
};

}  // namespace ordito::compare
