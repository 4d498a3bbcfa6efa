#include "compare/tables.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace ordito::compare {

std::vector<float> compare_rows(const Fields& fields, std::size_t rows_a, std::size_t rows_b, const std::string& thing,
                                Comparison& result) {
  const auto place = [&](std::size_t a) { return fmt::format("{} {}", thing, a); };
  std::optional<Measured> best;
  if (rows_a == rows_b) best = measure_rows(fields, Pairing::in_order(rows_a), place);
  // Rows that changed places with near ones look like noise in order.
  const bool settled =
      best && best->spread.beyond == 0 && (best->spread.differing == 0 || !have_same_rows(fields, rows_a));
  if (!settled) {
    Pairing pairing(rows_a, rows_b);
    match_rows(fields, pairing);
    const std::vector<Row> lost = unpaired(pairing.in_b);
    const std::vector<Row> added = unpaired(pairing.in_a);
    if (rows_a == rows_b) match_remaining_rows(fields, fields.front().name == "x" ? 3 : fields.size(), pairing);
    Measured matched = measure_rows(fields, pairing, place);
    if (!best || matched.spread.beyond == 0 || matched.is_closer_than(*best)) {
      best = std::move(matched);
      const std::optional<Row> displaced = pairing.first_displaced();
      if (displaced && rows_a == rows_b) {
        result.reorder(fmt::format("{0} {1} is {0} {2} of the second", thing, *displaced, pairing.in_b[*displaced]));
        if (thing == "point" || thing == "row") result.moved_rows[rows_a] = pairing.in_b;
      }
    }
    if (rows_a != rows_b) {
      result.restructure(fmt::format("{} against {}; {} {} of the {} has no partner", counted(rows_a, thing),
                                     with_commas(rows_b), thing, lost.empty() ? added.front() : lost.front(),
                                     lost.empty() ? "second" : "first"));
      result.count("lost_" + thing + "s", lost.size());
      result.count("added_" + thing + "s", added.size());
    }
  }
  result.spread.add(best->spread);
  result.count("moved_" + thing + "s", best->moved);
  return std::move(best->heat);
}

}  // namespace ordito::compare
