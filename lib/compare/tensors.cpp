#include <fmt/ranges.h>

#include "base/names.hpp"
#include "compare/compare.hpp"
#include "compare/tensor_rows.hpp"

namespace ordito::compare {
namespace {

std::string place_of(std::size_t i, const std::vector<std::size_t>& shape) {
  std::vector<std::size_t> index(shape.size());
  for (std::size_t k = shape.size(); k-- > 0; i /= shape[k]) index[k] = i % shape[k];
  return fmt::format("element [{}]", fmt::join(index, ", "));
}

Rule rule_for(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (a.is_whole() && b.is_whole()) return Rule::exact();
  Magnitude magnitude;
  bool float32 = a.type != Scalar::f64 && b.type != Scalar::f64;
  for (const Tensor* tensor : {&a, &b}) {
    for (std::size_t i = 0, size = tensor->size(); i < size; ++i) {
      const double x = (*tensor)[i];
      if (!std::isfinite(x)) continue;
      magnitude.add(tensor == &a ? 0 : 1, x);
      float32 = float32 && static_cast<float>(x) == x;
    }
  }
  const bool float16 = a.type == Scalar::f16 && b.type == Scalar::f16;
  return {tolerance, magnitude.value(), float16 ? Steps::float16 : float32 ? Steps::float32 : Steps::float64};
}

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
  if (a.type != b.type) {
    result.restructure(fmt::format("the elements are {} against {}", name_of(a.type), name_of(b.type)));
    if (!result.spread.first_beyond.empty()) result.notes.push_back(result.spread.first_beyond);
  }
  result.conclude();
  if (result.kind == Kind::metadata || result.restructured) return result;

  // The rows of a two-dimensional array may be points, whose order can differ.
  if (a.shape.size() == 2 && a.shape[1] > 1 && a.shape[1] <= kWidestRows) {
    const TensorRows rows(a, b, rule, a.shape[1]);
    if (rows.are_permuted()) return rows.first_displacement();
    if (result.kind == Kind::changed && !a.is_whole()) {
      if (std::optional<Comparison> matched = rows.matched()) return std::move(*matched);
    }
  }
  if (result.kind == Kind::changed && TensorRows(a, b, rule, 1).are_permuted())
    result.notes.emplace_back("they hold the same values in other places");
  return result;
}

}  // namespace ordito::compare
