#pragma once

#include "compare/match_rows.hpp"

namespace ordito::compare {

/// Compares rows that may come in any order, such as points, and adds what it finds to `result`. A row is called a
/// `thing`. Returns each row of A's excess over the tolerance, which is infinite if it has no partner.
std::vector<float> compare_rows(const Fields& fields, std::size_t rows_a, std::size_t rows_b, const std::string& thing,
                                Comparison& result);

}  // namespace ordito::compare
