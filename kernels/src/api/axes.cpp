// From any number of axes to the two of an ordito_array.
#include <ordito/ordito.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace {

struct Axis {
  std::int64_t size = 1;
  std::int64_t stride = 1;
};

/// Merges axes from the end, for as long as one stride gives their elements in order. It leaves the others.
Axis take_merged(std::span<Axis>& axes) {
  if (std::ranges::count(axes, 0, &Axis::size) > 0) {
    axes = {};
    return {0, 1};
  }
  Axis merged;
  for (; !axes.empty(); axes = axes.first(axes.size() - 1)) {
    const Axis outer = axes.back();
    if (outer.size == 1) continue;
    if (merged.size == 1) merged.stride = outer.stride;
    std::int64_t step = 0;
    std::int64_t size = 0;
    if (__builtin_mul_overflow(merged.size, merged.stride, &step) || outer.stride != step ||
        __builtin_mul_overflow(merged.size, outer.size, &size))
      break;
    merged.size = size;
  }
  return merged;
}

}  // namespace

int ordito_merge_axes(int32_t axes, const int64_t* sizes, const int64_t* strides, int32_t row_axes,
                      ordito_array* array) {
  constexpr int kMostAxes = 64;  // As in NumPy and PyTorch.
  if (axes < 0 || axes > kMostAxes || row_axes < ORDITO_ANY_ORDER || row_axes > axes) return 0;
  std::array<Axis, kMostAxes> room;
  const std::span<Axis> all(room.data(), static_cast<std::size_t>(axes));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {sizes[i], strides[i]};
  const bool is_any_order = row_axes == ORDITO_ANY_ORDER;
  if (is_any_order) std::ranges::sort(all, std::ranges::greater{}, [](Axis axis) { return std::abs(axis.stride); });
  std::span<Axis> inner = is_any_order ? all : all.subspan(static_cast<std::size_t>(row_axes));
  const std::size_t before = all.size() - inner.size();
  const Axis columns = take_merged(inner);
  if (!is_any_order && !inner.empty()) return 0;
  std::span<Axis> outer = is_any_order ? inner : all.first(before);
  const Axis rows = take_merged(outer);
  if (!outer.empty()) return 0;
  // A single row has no stride to speak of, and one of 0 lets its columns be loaded as vectors.
  *array = {array->data, array->type, rows.size, columns.size, rows.size == 1 ? 0 : rows.stride, columns.stride};
  return 1;
}
