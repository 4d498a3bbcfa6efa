#include "compare/tensor/tensors.hpp"

#include <fmt/ranges.h>
#include <oneapi/tbb/parallel_for.h>

#include "compare/bytes.hpp"
#include "compare/tensor/tensor_rows.hpp"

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

using Values = std::span<const double>;

constexpr std::size_t kRun = 1024;
constexpr std::size_t kRunsOfBlock = 512;

std::size_t blocks_of(const Tensor& tensor) {
  return (tensor.size() + kRun * kRunsOfBlock - 1) / (kRun * kRunsOfBlock);
}

/// Calls `visit(block, first, x, y)` with each run of elements as doubles, on all cores and with little of them in
/// memory at a time. Those of a block come in order.
template <class Visit>
void for_each_run(const Tensor& a, const Tensor& b, const Visit& visit) {
  const std::size_t size = a.size();
  tbb::parallel_for(std::size_t{0}, blocks_of(a), [&](std::size_t block) {
    std::array<double, kRun> x;
    std::array<double, kRun> y;
    const std::size_t begin = block * kRun * kRunsOfBlock;
    const std::size_t end = std::min(size, begin + kRun * kRunsOfBlock);
    for (std::size_t first = begin; first < end; first += kRun) {
      const std::size_t count = std::min(kRun, end - first);
      a.read(first, {x.data(), count});
      b.read(first, {y.data(), count});
      visit(block, first, Values(x).first(count), Values(y).first(count));
    }
    for (const Tensor* tensor : {&a, &b}) tensor->passed(begin, end - begin);
  });
  for (const Tensor* tensor : {&a, &b}) tensor->owner.release(tensor->data);
}

Spread measure_in_place(const Tensor& a, const Tensor& b, const TensorRules& rules) {
  std::vector<Spread> spreads(blocks_of(a));
  for_each_run(a, b, [&](std::size_t block, std::size_t first, Values x, Values y) {
    Spread& spread = spreads[block];
    std::array<double, kRun> limits;
    if (a.type == b.type && rules.limits_from(first, x, y, limits) && rules.at(first).measure_all(x, y, limits, spread))
      return;
    for (std::size_t k = 0, i = first; k < x.size(); ++k, ++i) {
      const bool too_long = std::abs(x[k]) >= 0x1p53 && (a.lacks(i) != 0 || b.lacks(i) != 0);
      if (!too_long || (x[k] == y[k] && a.lacks(i) == b.lacks(i))) {
        rules.at(i).measure(x[k], y[k], spread, [&] { return place_of(i, a); });
        continue;
      }
      const std::string pair =
          spread.beyond > 0 ? "" : fmt::format("{}: {} against {}", place_of(i, a), a.text(i), b.text(i));
      spread.add({1, 1, 1, 1, 0, 0, 0, pair, pair, HUGE_VAL});
    }
  });
  Spread total;
  total.least_scale = rules.least_scale();
  for (const Spread& spread : spreads) total.add(spread);
  return total;
}

}  // namespace

Comparison compare_tensors(const Tensor& a, const Tensor& b, const Limits& limits, RowOrder order) {
  Comparison result;
  const bool same_type = a.type == b.type && a.complex == b.complex;
  if (a.shape == b.shape && same_type && a.order == b.order && a.strides == b.strides &&
      same_bytes(a.owner.slice(a.data), b.owner.slice(b.data))) {
    if (a.size() > 0 && !a.is_whole()) result.spread.note_same(a[a.size() / 2]);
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
  const TensorRules rules(a, b, limits);
  result.spread = measure_in_place(a, b, rules);
  if (!same_type && !result.spread.first_beyond.empty()) result.notes.push_back(result.spread.first_beyond);
  if (result.spread.beyond > 0) result.spread.note_need("", result.spread.absolute);
  result.conclude();
  if (result.kind == Kind::metadata || result.restructured || order == RowOrder::fixed || a.rows_in_order ||
      a.size() >= kNoRow)
    return result;

  if (is_table(a)) {
    const TensorRows rows({{{&a, &b}, rules, a.shape[1]}});
    if (rows.are_permuted()) return rows.first_displacement();
    if (result.kind == Kind::changed && !a.is_whole()) {
      if (const std::optional<std::vector<Row>> in_b = rows.matched()) return rows.measured(*in_b);
    }
  }
  if (result.kind == Kind::changed && !a.is_text && TensorRows({{{&a, &b}, rules, 1}}).are_permuted())
    result.notes.emplace_back("they hold the same values in other places");
  return result;
}

}  // namespace ordito::compare
