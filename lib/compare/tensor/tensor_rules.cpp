#include "compare/tensor/tensor_rules.hpp"

#include <oneapi/tbb/parallel_for.h>

namespace ordito::compare {
namespace {

/// The length and the stride of each axis that runs over columns, or else of one column for all.
std::vector<std::array<std::size_t, 2>> axes_of_columns(const Tensor& tensor) {
  constexpr std::size_t kMostComponents = 16;
  if (is_table(tensor) && tensor.shape[0] > 1) return {{tensor.shape[1], 1}};
  const std::size_t pair = tensor.complex ? 2 : 1;
  std::vector<std::array<std::size_t, 2>> axes;
  std::size_t stride = tensor.size();
  for (std::size_t k = 0; stride > pair; ++k) {
    const std::size_t length = tensor.shape[k];
    stride /= length;
    if (length > 1 && length <= tensor.size() / pair / length && (stride == pair || length <= kMostComponents))
      axes.push_back({length, stride});
  }
  return axes.empty() ? decltype(axes){{1, std::max<std::size_t>(1, tensor.size())}} : axes;
}

}  // namespace

TensorRules::TensorRules(const Tensor& a, const Tensor& b, const Limits& limits, bool is_decimal) {
  if (a.is_whole() && b.is_whole()) {
    axes_ = {{1, {Rule::exact()}}};
    return;
  }
  const auto fits_float32 = [](const Tensor& side) { return size_of(side.type) <= (side.is_whole() ? 2 : 4); };
  const Steps stored = a.type == b.type ? a.type : steps_of(fits_float32(a) && fits_float32(b));
  for (const std::array<std::size_t, 2>& axis : axes_of_columns(a)) {
    const std::size_t length = axis[0];
    const std::size_t stride = axis[1];
    const auto sample_of = [&](std::size_t column) {
      return Sample({a.size() / length, a.size() / length}, length, [&](std::size_t side, std::size_t i) {
        return (side == 0 ? a : b)[(i / stride * length + column) * stride + i % stride];
      });
    };
    const double diagonal =
        a.is_positions && length == 3 ? Sample::diagonal(std::array{sample_of(0), sample_of(1), sample_of(2)}) : 0;
    std::vector<Rule>& rules = axes_.emplace_back(Axis{stride, std::vector(length, Rule::exact())}).columns;
    tbb::parallel_for(tbb::blocked_range<std::size_t>(0, length, 64), [&](const auto& range) {
      for (std::size_t column = range.begin(); column < range.end(); ++column) {
        const Sample sample = sample_of(column);
        rules[column] = is_decimal ? Rule(limits, sample) : Rule(limits, sample.scale(stored, diagonal), stored);
      }
    });
    for (const Rule& rule : rules)
      least_scale_ = std::min(least_scale_, rule.usual_scale() > 0 ? rule.usual_scale() : HUGE_VAL);
  }
}

const Rule& TensorRules::at(std::size_t i) const {
  const auto rule_of = [&](const Axis& axis) -> const Rule& {
    return axis.columns[i / axis.stride % axis.columns.size()];
  };
  return rule_of(*std::ranges::min_element(axes_, {}, [&](const Axis& axis) { return rule_of(axis).usual_scale(); }));
}

bool TensorRules::limits_from(std::size_t first, std::span<const double> a, std::span<const double> b,
                              std::span<double> limits) const {
  if (!axes_[0].columns[0].has_limit()) return false;
  const Axis& last = axes_.back();
  for (std::size_t k = 0; k < a.size();) {
    // Over this stretch only the column on the last axis changes.
    std::size_t end = a.size();
    const Rule* outer = nullptr;
    for (const Axis& axis : std::span(axes_).first(axes_.size() - 1)) {
      const Rule& rule = axis.columns[(first + k) / axis.stride % axis.columns.size()];
      if (outer == nullptr || rule.usual_scale() < outer->usual_scale()) outer = &rule;
      end = std::min(end, k + axis.stride - (first + k) % axis.stride);
    }
    std::size_t column = (first + k) / last.stride % last.columns.size();
    for (std::size_t left = last.stride - (first + k) % last.stride; k < end; ++k) {
      const Rule* own = &last.columns[column];
      limits[k] = (outer != nullptr && outer->usual_scale() <= own->usual_scale() ? outer : own)->limit(a[k], b[k]);
      if (--left > 0) continue;
      left = last.stride;
      if (++column == last.columns.size()) column = 0;
    }
  }
  return true;
}

}  // namespace ordito::compare
