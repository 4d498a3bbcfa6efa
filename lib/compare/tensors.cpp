#include "compare/tensors.hpp"

#include <fmt/ranges.h>
#include <oneapi/tbb/parallel_for.h>

#include "compare/bytes.hpp"
#include "compare/tensor_rows.hpp"

namespace ordito::compare {
namespace {

std::span<const std::size_t> own_shape(const Tensor& tensor) {
  return std::span(tensor.shape).first(tensor.shape.size() - (tensor.complex ? 1 : 0));
}

std::string place_of(std::size_t i, const Tensor& tensor) {
  Shape index(tensor.shape.size());
  for (std::size_t k = index.size(); k-- > 0; i /= tensor.shape[k]) index[k] = i % tensor.shape[k];
  const char* part = !tensor.complex ? "" : index.back() == 0 ? ", real part" : ", imaginary part";
  index.resize(own_shape(tensor).size());
  return fmt::format("element [{}]{}", fmt::join(index, ", "), part);
}

/// Gives `visit` each run of elements of both tensors, as doubles, with a `Sum` to add to. Adds those in order.
template <class Sum, class Visit>
Sum sum_over(const Tensor& a, const Tensor& b, const Visit& visit) {
  constexpr std::size_t kBlock = std::size_t{1} << 19;
  constexpr std::size_t kRun = 1024;
  const std::size_t size = a.size();
  std::vector<Sum> sums((size + kBlock - 1) / kBlock);
  tbb::parallel_for(std::size_t{0}, sums.size(), [&](std::size_t block) {
    std::array<double, kRun> x;
    std::array<double, kRun> y;
    const std::size_t end = std::min(size, (block + 1) * kBlock);
    Sum sum;
    for (std::size_t first = block * kBlock; first < end; first += kRun) {
      const std::size_t count = std::min(kRun, end - first);
      a.read(first, {x.data(), count});
      b.read(first, {y.data(), count});
      visit(first, std::span(x).first(count), std::span(y).first(count), sum);
    }
    sums[block] = std::move(sum);
    for (const Tensor* tensor : {&a, &b}) tensor->passed(block * kBlock, end - block * kBlock);
  });
  for (const Tensor* tensor : {&a, &b}) tensor->owner.release(tensor->data);
  Sum total;
  for (const Sum& sum : sums) total.add(sum);
  return total;
}

using Values = std::span<const double>;

Spread measure_in_place(const Tensor& a, const Tensor& b, const Rule& rule) {
  return sum_over<Spread>(a, b, [&](std::size_t first, Values x, Values y, Spread& spread) {
    if (a.type == b.type && rule.measure_all(x, y, spread)) return;
    for (std::size_t k = 0, i = first; k < x.size(); ++k, ++i) {
      const bool too_long = std::abs(x[k]) >= 0x1p53 && (a.lacks(i) != 0 || b.lacks(i) != 0);
      if (!too_long || (x[k] == y[k] && a.lacks(i) == b.lacks(i))) {
        rule.measure(x[k], y[k], spread, [&] { return place_of(i, a); });
        continue;
      }
      const std::string pair =
          spread.beyond > 0 ? "" : fmt::format("{}: {} against {}", place_of(i, a), a.text(i), b.text(i));
      spread.add({1, 1, 1, 1, 0, 0, 0, pair, pair, HUGE_VAL});
    }
  });
}

}  // namespace

Rule rule_for(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (a.is_whole() && b.is_whole()) return Rule::exact();
  const auto magnitude = sum_over<Magnitude>(a, b, [](std::size_t /*first*/, Values x, Values y, Magnitude& sum) {
    for (const double value : x) sum.add(0, value);
    for (const double value : y) sum.add(1, value);
  });
  const auto fits_float32 = [](const Tensor& side) { return size_of(side.type) <= (side.is_whole() ? 2 : 4); };
  return {tolerance, magnitude.value(), a.type == b.type ? a.type : steps_of(fits_float32(a) && fits_float32(b))};
}

Comparison compare_tensors(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  Comparison result;
  const bool same_type = a.type == b.type && a.complex == b.complex;
  if (a.shape == b.shape && same_type && a.order == b.order && a.strides == b.strides &&
      same_bytes(a.owner.slice(a.data), b.owner.slice(b.data))) {
    result.spread.compared = a.size();
    return result;
  }
  if (!std::ranges::equal(own_shape(a), own_shape(b))) {
    result.restructure(
        fmt::format("the shape is ({}) against ({})", fmt::join(own_shape(a), ", "), fmt::join(own_shape(b), ", ")));
  }
  if (!same_type) result.restructure(fmt::format("the elements are {} against {}", a.type_name(), b.type_name()));
  if (a.shape != b.shape) {
    result.conclude();
    return result;
  }
  const Rule rule = rule_for(a, b, tolerance);
  result.spread = measure_in_place(a, b, rule);
  if (!same_type && !result.spread.first_beyond.empty()) result.notes.push_back(result.spread.first_beyond);
  result.conclude();
  if (result.kind == Kind::metadata || result.restructured || a.rows_in_order || a.size() >= kNoRow) return result;

  if (may_be_points(a)) {
    const TensorRows rows({{{&a, &b}, rule, a.shape[1]}});
    if (rows.are_permuted()) return rows.first_displacement();
    if (result.kind == Kind::changed && !a.is_whole()) {
      if (std::optional<Comparison> matched = rows.matched()) return std::move(*matched);
    }
  }
  if (result.kind == Kind::changed && TensorRows({{{&a, &b}, rule, 1}}).are_permuted())
    result.notes.emplace_back("they hold the same values in other places");
  return result;
}

}  // namespace ordito::compare
