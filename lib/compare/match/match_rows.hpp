// Pairs the rows of two tables, whatever their order.
#pragma once

#include "compare/fields.hpp"

namespace ordito::compare {

/// Keys of values within the tolerance are less than this apart, with room for rounding.
constexpr double kKeyRadius = 1.01;

/// A one-to-one pairing of some rows of A with some rows of B.
struct Pairing {
  std::vector<Row> in_b;  ///< For each row of A, or kNoRow.
  std::vector<Row> in_a;

  Pairing(std::size_t rows_a, std::size_t rows_b) : in_b(rows_a, kNoRow), in_a(rows_b, kNoRow) {}
  static Pairing in_order(std::size_t rows);

  void pair(Row a, Row b) {
    in_b[a] = b;
    in_a[b] = a;
  }

  /// Adds the pairs of `part`, whose rows stand for those that are listed.
  void pair_as(const Pairing& part, std::span<const Row> rows_a, std::span<const Row> rows_b);
  /// The first row of A that is paired with a row of another number.
  [[nodiscard]] std::optional<Row> first_displaced() const;
};

/// The rows of one side that have no partner.
[[nodiscard]] std::vector<Row> unpaired(std::span<const Row> partners);

/// Pairs as many of the unpaired rows as it can within the tolerance: equal ones first, then near ones.
void match_rows(const Fields& fields, Pairing& pairing);

/// Pairs the remaining rows with near ones at any distance, judged by the first `dimensions` fields.
void match_remaining_rows(const Fields& fields, std::size_t dimensions, Pairing& pairing);

}  // namespace ordito::compare
