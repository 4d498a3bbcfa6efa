#include "compare/tensor/tensor_rows.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>

#include "arith/random.hpp"
#include "base/text.hpp"

namespace ordito::compare {

TensorRows::TensorRows(std::vector<Strand> strands)
    : strands_(std::move(strands)), count_(static_cast<Row>(strands_[0].sides[0]->size() / strands_[0].width)) {
  for (const Strand& strand : strands_) {
    for (std::size_t column = 0; column < strand.width; ++column)
      lanes_.push_back({&strand, column, strand.rules.at(column)});
  }
}

std::uint64_t TensorRows::hash(std::size_t side, Row row) const {
  std::uint64_t hash = 1;
  for (const Lane& lane : lanes_) {
    const double x = lane.at(side, row);
    hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::isnan(x) ? kAbsent : x));
    if (const std::int64_t rest = lane.lacks(side, row)) hash = kernels::mix(hash + static_cast<std::uint64_t>(rest));
  }
  return hash;
}

/// Exact only up to 1.
double TensorRows::excess(Row a, Row b) const {
  double worst = 0;
  for (const Lane& lane : lanes_) {
    worst = std::max(worst, lane.rule.excess(lane.at(0, a), lane.at(1, b)));
    if (worst > 1 || lane.lacks(0, a) != lane.lacks(1, b)) return HUGE_VAL;
  }
  return worst;
}

bool TensorRows::are_permuted() const {
  std::uint64_t balance = 0;
  constexpr std::size_t kBlock = 1 << 16;
  for (std::size_t first = 0; first < count_; first += kBlock) {
    const std::size_t end = std::min<std::size_t>(first + kBlock, count_);
    for (auto row = static_cast<Row>(first); row < end; ++row) balance += hash(0, row) - hash(1, row);
    for (const Strand& strand : strands_) {
      for (const Tensor* tensor : strand.sides) tensor->passed(first * strand.width, (end - first) * strand.width);
    }
  }
  return balance == 0;
}

Comparison TensorRows::first_displacement() const {
  Row row = 0;
  while (row + 1 < count_ && hash(0, row) == hash(1, row)) ++row;
  Row partner = row;
  for (const std::uint64_t wanted = hash(0, row); partner + 1 < count_ && hash(1, partner) != wanted;) ++partner;
  Comparison result;
  result.spread.compared = count_ * lanes_.size();
  result.reorder(fmt::format("row {} is row {} of the second", row, partner));
  result.moved_rows[count_];
  result.conclude();
  return result;
}

std::vector<Row> TensorRows::permutation() const {
  std::array<std::vector<std::pair<std::uint64_t, Row>>, 2> sorted;
  for (const std::size_t side : {0, 1}) {
    for (Row row = 0; row < count_; ++row) sorted[side].emplace_back(hash(side, row), row);
    std::ranges::sort(sorted[side]);
  }
  std::vector<Row> in_b(count_);
  for (Row i = 0; i < count_; ++i) in_b[sorted[0][i].second] = sorted[1][i].second;
  return in_b;
}

/// Whether one of a few suspect rows of A is near no row of B.
bool TensorRows::has_stranded_row(const std::function<bool(Row)>& is_suspect) const {
  constexpr Row kTrials = 4;
  for (Row trial = 0, row = 0; trial < kTrials; ++trial, row = std::max(row + 1, count_ / kTrials * trial)) {
    while (row < count_ && !is_suspect(row)) ++row;
    if (row >= count_) break;
    Row partner = 0;
    while (partner < count_ && excess(row, partner) > 1) ++partner;
    if (partner == count_) return true;
  }
  return false;
}

Cells TensorRows::cells_of(std::size_t side) const {
  constexpr std::size_t kMostColumns = 4;
  return {count_, std::min(lanes_.size(), kMostColumns),
          [&](std::size_t row, std::size_t k) { return lanes_[k].rule.key(lanes_[k].at(side, row)); }};
}

/// Proposes rows that are each other's nearest. In a crowd, where that takes too long, rows in turn.
void TensorRows::pair_in_cell(Cells::Rows a, Cells::Rows b, std::vector<Row>& in_b) const {
  constexpr std::size_t kCrowdOfRows = 16;
  const bool in_turn = std::max(a.size(), b.size()) > kCrowdOfRows || a.size() + b.size() == 2;
  for (std::size_t i = 0; i < (in_turn ? std::min(a.size(), b.size()) : a.size()); ++i) {
    const Row x = a[i].row;
    const Row y = in_turn ? b[i].row : std::ranges::min(b, {}, [&](Keyed each) { return excess(x, each.row); }).row;
    const bool mutual = in_turn || std::ranges::min(a, {}, [&](Keyed each) { return excess(each.row, y); }).row == x;
    if (mutual) in_b[x] = y;
  }
}

/// Copies the rows that have no partner, for the general matcher. Says whether all have one then.
bool TensorRows::pair_the_rest(std::vector<Row>& in_b) const {
  std::vector<bool> taken(count_);
  for (const Row b : in_b) {
    if (b != kNoRow) taken[b] = true;
  }
  std::array<std::vector<Row>, 2> rows{unpaired(in_b), {}};
  for (Row b = 0; b < count_; ++b) {
    if (!taken[b]) rows[1].push_back(b);
  }
  std::vector<std::array<std::vector<double>, 2>> columns(lanes_.size());
  Fields fields;
  for (std::size_t k = 0; k < lanes_.size(); ++k) {
    for (const std::size_t side : {0, 1}) {
      for (const Row row : rows[side]) columns[k][side].push_back(lanes_[k].at(side, row));
    }
    fields.push_back({"", columns[k][0], columns[k][1], lanes_[k].rule});
  }
  Pairing pairing(rows[0].size(), rows[1].size());
  match_rows(fields, pairing);
  for (std::size_t i = 0; i < rows[0].size(); ++i) {
    if (pairing.in_b[i] != kNoRow) in_b[rows[0][i]] = rows[1][pairing.in_b[i]];
  }
  return unpaired(pairing.in_b).empty();
}

std::optional<std::vector<Row>> TensorRows::matched() const {
  if (has_stranded_row([&](Row row) { return excess(row, row) > 1; })) return std::nullopt;
  std::vector<Row> in_b(count_, kNoRow);
  cells_of(0).for_each_shared(cells_of(1), [&](Cells::Rows a, Cells::Rows b) { pair_in_cell(a, b, in_b); });
  // In the order of A, which spares half the waiting for memory.
  tbb::parallel_for(Row{0}, count_, [&](Row a) {
    if (in_b[a] != kNoRow && excess(a, in_b[a]) > 1) in_b[a] = kNoRow;
  });
  if (!pair_the_rest(in_b)) {
    if (has_stranded_row([&](Row row) { return in_b[row] == kNoRow; })) return std::nullopt;
    // A pair that was made in a cell may have taken the only partner of a row outside it.
    std::fill(in_b.begin(), in_b.end(), kNoRow);
    if (!pair_the_rest(in_b)) return std::nullopt;
  }
  for (Row a = 0; a < count_; ++a) {
    if (excess(a, in_b[a]) > 1) return std::nullopt;  // The general matcher sees only what a double holds.
  }
  return in_b;
}

Comparison TensorRows::measured(std::span<const Row> in_b) const {
  Comparison result;
  std::uint64_t moved = 0;
  for (Row a = 0; a < count_; ++a) {
    if (in_b[a] != a && !result.reordered) result.reorder(fmt::format("row {} is row {} of the second", a, in_b[a]));
    const std::uint64_t before = result.spread.differing;
    for (const Lane& lane : lanes_) {
      lane.rule.measure(lane.at(0, a), lane.at(1, in_b[a]), result.spread, [&] {
        return fmt::format("row {}, column {}{}", a, lane.column,
                           strands_.size() > 1 ? " of " + excerpt(lane.strand->name) : "");
      });
    }
    moved += result.spread.differing > before ? 1 : 0;
  }
  if (result.reordered) result.moved_rows[count_];
  result.count("moved_rows", moved);
  result.conclude();
  return result;
}

}  // namespace ordito::compare
