#include "compare/tensor_rows.hpp"

#include <fmt/format.h>

#include "arith/random.hpp"

namespace ordito::compare {

std::uint64_t TensorRows::hash(const Tensor& tensor, Row row) const {
  std::uint64_t hash = 1;
  for (std::size_t i = row * width_; i < (row + 1) * width_; ++i) {
    const double x = tensor[i];
    hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::isnan(x) ? kAbsent : x));
    if (const std::int64_t rest = tensor.lacks(i)) hash = kernels::mix(hash + static_cast<std::uint64_t>(rest));
  }
  return hash;
}

/// Exact only up to 1.
double TensorRows::excess(Row a, Row b) const {
  double worst = 0;
  for (std::size_t k = 0; k < width_ && worst <= 1; ++k)
    worst = std::max(worst, rule_.excess(a_[a * width_ + k], b_[b * width_ + k]));
  return worst;
}

bool TensorRows::are_permuted() const {
  std::uint64_t balance = 0;
  constexpr std::size_t kBlock = 1 << 16;
  for (std::size_t first = 0; first < count_; first += kBlock) {
    const std::size_t end = std::min<std::size_t>(first + kBlock, count_);
    for (auto row = static_cast<Row>(first); row < end; ++row) balance += hash(a_, row) - hash(b_, row);
    for (const Tensor* tensor : {&a_, &b_}) tensor->passed(first * width_, (end - first) * width_);
  }
  return balance == 0;
}

Comparison TensorRows::first_displacement() const {
  Row row = 0;
  while (row + 1 < count_ && hash(a_, row) == hash(b_, row)) ++row;
  Row partner = row;
  for (const std::uint64_t wanted = hash(a_, row); partner + 1 < count_ && hash(b_, partner) != wanted;) ++partner;
  Comparison result;
  result.spread.compared = a_.size();
  result.reorder(fmt::format("row {} is row {} of the second", row, partner));
  result.conclude();
  return result;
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

Cells TensorRows::cells_of(const Tensor& tensor) const {
  constexpr std::size_t kMostColumns = 4;
  return {count_, std::min(width_, kMostColumns),
          [&](std::size_t row, std::size_t k) { return rule_.key(tensor[row * width_ + k]); }};
}

/// Rows that are each other's nearest. In a crowd, where that takes too long, rows in turn.
void TensorRows::pair_in_cell(Cells::Rows a, Cells::Rows b, std::vector<Row>& in_b) const {
  using Entry = Cells::Entry;
  constexpr std::size_t kCrowd = 16;
  const bool in_turn = std::max(a.size(), b.size()) > kCrowd || a.size() + b.size() == 2;
  for (std::size_t i = 0; i < (in_turn ? std::min(a.size(), b.size()) : a.size()); ++i) {
    const Row x = a[i].row;
    const Row y = in_turn ? b[i].row : std::ranges::min(b, {}, [&](Entry each) { return excess(x, each.row); }).row;
    const bool mutual = in_turn || std::ranges::min(a, {}, [&](Entry each) { return excess(each.row, y); }).row == x;
    if (mutual && excess(x, y) <= 1) in_b[x] = y;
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
  std::vector<std::vector<double>> columns(2 * width_);
  Fields fields;
  for (std::size_t k = 0; k < width_; ++k) {
    for (const Row a : rows[0]) columns[k].push_back(a_[a * width_ + k]);
    for (const Row b : rows[1]) columns[width_ + k].push_back(b_[b * width_ + k]);
    fields.push_back({"", columns[k], columns[width_ + k], rule_});
  }
  Pairing pairing(rows[0].size(), rows[1].size());
  match_rows(fields, pairing);
  for (std::size_t i = 0; i < rows[0].size(); ++i) {
    if (pairing.in_b[i] != kNoRow) in_b[rows[0][i]] = rows[1][pairing.in_b[i]];
  }
  return unpaired(pairing.in_b).empty();
}

std::optional<Comparison> TensorRows::matched() const {
  if (has_stranded_row([&](Row row) { return excess(row, row) > 1; })) return std::nullopt;
  std::vector<Row> in_b(count_, kNoRow);
  cells_of(a_).for_each_shared(cells_of(b_), [&](Cells::Rows a, Cells::Rows b) { pair_in_cell(a, b, in_b); });
  if (!pair_the_rest(in_b)) {
    if (has_stranded_row([&](Row row) { return in_b[row] == kNoRow; })) return std::nullopt;
    // A pair that was made in a cell may have taken the only partner of a row outside it.
    std::fill(in_b.begin(), in_b.end(), kNoRow);
    if (!pair_the_rest(in_b)) return std::nullopt;
  }
  Comparison result;
  std::uint64_t moved = 0;
  for (Row a = 0; a < count_; ++a) {
    if (in_b[a] != a && !result.reordered) result.reorder(fmt::format("row {} is row {} of the second", a, in_b[a]));
    const std::uint64_t before = result.spread.differing;
    for (std::size_t k = 0; k < width_; ++k) {
      rule_.measure(a_[a * width_ + k], b_[in_b[a] * width_ + k], result.spread,
                    [&] { return fmt::format("row {}, column {}", a, k); });
    }
    moved += result.spread.differing > before ? 1 : 0;
  }
  result.count("moved_rows", moved);
  result.conclude();
  return result;
}

}  // namespace ordito::compare
