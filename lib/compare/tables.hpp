#pragma once

#include "compare/match/match_rows.hpp"

namespace ordito::compare {

/// How far apart a pairing leaves the rows.
struct Measured {
  Spread spread;
  std::vector<float> heat;  ///< For each row of A; infinite if it has no partner.
  std::uint64_t moved = 0;

  /// Whether this pairing explains a difference so much better than `other` that it should be reported instead.
  [[nodiscard]] bool is_closer_than(const Measured& other) const {
    return spread.beyond < other.spread.beyond || spread.absolute < other.spread.absolute / 2;
  }
};

/// `place(a)` names a row of A.
template <class Place>
[[nodiscard]] Measured measure_rows(const Fields& fields, const Pairing& pairing, const Place& place) {
  Measured measured{{}, std::vector<float>(pairing.in_b.size(), HUGE_VALF)};
  Meter meter(fields, measured.spread);
  for (std::size_t a = 0; a < pairing.in_b.size(); ++a) {
    prefetch_partner(fields, pairing.in_b, a);
    if (pairing.in_b[a] == kNoRow) continue;
    const double excess = meter.add(a, pairing.in_b[a], [&] { return place(a); });
    measured.heat[a] = heat_of(excess);
    measured.moved += excess > 0 ? 1 : 0;
  }
  meter.finish();
  return measured;
}

/// Compares rows that may come in any order, such as points, and adds what it finds to `result`. A row is called a
/// `thing`. Returns each row of A's excess over the tolerance, which is infinite if it has no partner.
std::vector<float> compare_rows(const Fields& fields, std::size_t rows_a, std::size_t rows_b, const std::string& thing,
                                Comparison& result);

}  // namespace ordito::compare
