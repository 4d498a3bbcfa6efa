// Tensors are read where they lie. Only rows that are both reordered and noisy have to be copied, to be matched.
#include <fmt/ranges.h>

#include "arith/random.hpp"
#include "compare/compare.hpp"
#include "compare/tables.hpp"

namespace ordito::compare {
namespace {

std::string place_of(std::size_t i, const std::vector<std::size_t>& shape) {
  std::vector<std::size_t> index(shape.size());
  for (std::size_t k = shape.size(); k-- > 0; i /= shape[k]) index[k] = i % shape[k];
  return fmt::format("element [{}]", fmt::join(index, ", "));
}

Rule rule_for(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (a.is_whole() && b.is_whole()) return Rule::exact();
  double magnitude = 0;
  bool float32 = a.type != Scalar::f64 && b.type != Scalar::f64;
  for (const Tensor* tensor : {&a, &b}) {
    for (std::size_t i = 0, size = tensor->size(); i < size; ++i) {
      const double x = (*tensor)[i];
      if (!std::isfinite(x)) continue;
      magnitude = std::max(magnitude, std::abs(x));
      float32 = float32 && static_cast<float>(x) == x;
    }
  }
  return {tolerance, magnitude, float32};
}

/// Two tensors of one shape, as rows of `width` elements.
class Rows {
 public:
  Rows(const Tensor& a, const Tensor& b, const Rule& rule, std::size_t width)
      : a_(a), b_(b), rule_(rule), width_(width), count_(a.size() / width) {}

  /// Whether they are the same rows in some order. Two that are not pass by chance once in 2^64.
  [[nodiscard]] bool are_permuted() const {
    std::uint64_t balance = 0;
    for (std::size_t row = 0; row < count_; ++row) balance += hash(a_, row) - hash(b_, row);
    return balance == 0;
  }

  /// For rows that are permuted.
  [[nodiscard]] Comparison first_displacement() const {
    std::size_t row = 0;
    while (row + 1 < count_ && hash(a_, row) == hash(b_, row)) ++row;
    std::size_t partner = row;
    for (const std::uint64_t wanted = hash(a_, row); partner + 1 < count_ && hash(b_, partner) != wanted;) ++partner;
    Comparison result;
    result.spread.compared = a_.size();
    result.reorder(fmt::format("row {} is row {} of the second", row, partner));
    result.conclude();
    return result;
  }

  /// False only if no order could bring the rows within the tolerance. It tries a few of those that are not now.
  [[nodiscard]] bool may_match() const {
    constexpr std::size_t kTrials = 4;
    for (std::size_t trial = 0, row = 0; trial < kTrials; ++trial, row = std::max(row + 1, trial * count_ / kTrials)) {
      while (row < count_ && are_near(row, row)) ++row;
      if (row >= count_) break;
      std::size_t partner = 0;
      while (partner < count_ && !are_near(row, partner)) ++partner;
      if (partner == count_) return false;
    }
    return true;
  }

  [[nodiscard]] Comparison matched() const {
    std::vector<std::vector<double>> columns(2 * width_, std::vector<double>(count_));
    for (std::size_t i = 0; i < count_ * width_; ++i) {
      columns[i % width_][i / width_] = a_[i];
      columns[width_ + i % width_][i / width_] = b_[i];
    }
    Fields fields;
    for (std::size_t k = 0; k < width_; ++k)
      fields.push_back({fmt::format("column {}", k), columns[k], columns[width_ + k], rule_});
    Comparison result;
    compare_rows(fields, count_, count_, "row", result);
    result.conclude();
    return result;
  }

 private:
  [[nodiscard]] std::uint64_t hash(const Tensor& tensor, std::size_t row) const {
    std::uint64_t hash = 1;
    for (std::size_t i = row * width_; i < (row + 1) * width_; ++i) {
      const double x = tensor[i];
      hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::isnan(x) ? kAbsent : x));
      if (const std::int64_t rest = tensor.lacks(i)) hash = kernels::mix(hash + static_cast<std::uint64_t>(rest));
    }
    return hash;
  }

  [[nodiscard]] bool are_near(std::size_t row_a, std::size_t row_b) const {
    for (std::size_t k = 0; k < width_; ++k) {
      if (rule_.excess(a_[row_a * width_ + k], b_[row_b * width_ + k]) > 1) return false;
    }
    return true;
  }

  const Tensor& a_;
  const Tensor& b_;
  const Rule& rule_;
  std::size_t width_;
  std::size_t count_;
};

Spread measure_in_place(const Tensor& a, const Tensor& b, const Rule& rule) {
  Spread spread;
  for (std::size_t i = 0, size = a.size(); i < size; ++i) {
    const double x = a[i];
    const double y = b[i];
    const bool too_long = std::abs(x) >= 0x1p53 && (a.lacks(i) != 0 || b.lacks(i) != 0);
    if (!too_long || (x == y && a.lacks(i) == b.lacks(i))) {
      rule.measure(x, y, spread, [&] { return place_of(i, a.shape); });
      continue;
    }
    const std::string pair =
        spread.beyond > 0 ? "" : fmt::format("{}: {} against {}", place_of(i, a.shape), a.text(i), b.text(i));
    spread.add({.compared = 1, .differing = 1, .beyond = 1, .unbridgeable = 1, .first = pair, .first_beyond = pair});
  }
  return spread;
}

}  // namespace

Comparison compare_tensors(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  constexpr std::size_t kWidestRows = 64;
  Comparison result;
  if (a.shape != b.shape) {
    result.restructure(
        fmt::format("the shape is ({}) against ({})", fmt::join(a.shape, ", "), fmt::join(b.shape, ", ")));
    result.conclude();
    return result;
  }
  const Rule rule = rule_for(a, b, tolerance);
  result.spread = measure_in_place(a, b, rule);
  result.conclude();
  if (result.kind == Kind::metadata) return result;

  // The rows of a two-dimensional array may be points, whose order can differ.
  if (a.shape.size() == 2 && a.shape[1] > 1 && a.shape[1] <= kWidestRows) {
    const Rows rows(a, b, rule, a.shape[1]);
    if (rows.are_permuted()) return rows.first_displacement();
    const auto is_long = [](const Tensor& tensor) { return tensor.is_whole() && size_of(tensor.type) == 8; };
    const bool fits_doubles = result.spread.unbridgeable == 0 || (!is_long(a) && !is_long(b));
    if (result.kind == Kind::changed && !(a.is_whole() && b.is_whole()) && fits_doubles && rows.may_match()) {
      Comparison matched = rows.matched();
      if (matched.reordered && matched.kind != Kind::changed) return matched;
    }
  }
  if (result.kind == Kind::changed && Rows(a, b, rule, 1).are_permuted())
    result.notes.emplace_back("they hold the same values in other places");
  return result;
}

}  // namespace ordito::compare
