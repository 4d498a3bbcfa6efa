#include "compare/tensor_rows.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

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
  for (Row row = 0; row < count_; ++row) balance += hash(a_, row) - hash(b_, row);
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

/// Each row's number under a hash of its cell, sorted. A cell is many tolerances wide, so most partners share theirs.
std::vector<std::uint64_t> TensorRows::by_cell(const Tensor& tensor) const {
  constexpr double kCellWidth = 16;
  constexpr std::size_t kMostColumns = 4;
  std::vector<std::uint64_t> rows(count_);
  tbb::parallel_for(Row{0}, count_, [&](Row row) {
    std::uint64_t hash = 1;
    for (std::size_t k = 0; k < std::min(width_, kMostColumns); ++k) {
      const double cell = std::round(rule_.key(tensor[row * width_ + k]) / kCellWidth) + 0.0;
      hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(cell));
    }
    rows[row] = hash << 32 | row;
  });
  tbb::parallel_sort(rows.begin(), rows.end());
  return rows;
}

/// Rows that are each other's nearest. In a crowd, where that takes too long, rows in turn.
void TensorRows::pair_in_cell(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b,
                              std::vector<Row>& in_b) const {
  constexpr std::size_t kCrowd = 16;
  const auto gap = [&](std::uint64_t x, std::uint64_t y) { return excess(static_cast<Row>(x), static_cast<Row>(y)); };
  const bool is_crowd = std::max(a.size(), b.size()) > kCrowd;
  for (std::size_t i = 0; i < (is_crowd ? std::min(a.size(), b.size()) : a.size()) && !b.empty(); ++i) {
    const std::uint64_t x = a[i];
    const std::uint64_t y = is_crowd ? b[i] : std::ranges::min(b, {}, [&](std::uint64_t each) { return gap(x, each); });
    const bool mutual = is_crowd || std::ranges::min(a, {}, [&](std::uint64_t each) { return gap(each, y); }) == x;
    if (mutual && gap(x, y) <= 1) in_b[static_cast<Row>(x)] = static_cast<Row>(y);
  }
}

void TensorRows::pair_in_cells(std::vector<Row>& in_b) const {
  const std::vector<std::uint64_t> a = by_cell(a_);
  const std::vector<std::uint64_t> b = by_cell(b_);
  for (auto i = a.begin(), j = b.begin(); i != a.end();) {
    const std::uint64_t cell = *i >> 32;
    const auto is_past = [cell](std::uint64_t row) { return row >> 32 > cell; };
    while (j != b.end() && *j >> 32 < cell) ++j;
    const std::span<const std::uint64_t> ours(i, std::find_if(i, a.end(), is_past));
    pair_in_cell(ours, {j, std::find_if(j, b.end(), is_past)}, in_b);
    i += std::ssize(ours);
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
  pair_in_cells(in_b);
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
