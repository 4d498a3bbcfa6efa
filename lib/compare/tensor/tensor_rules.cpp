#include "compare/tensor/tensor_rules.hpp"

#include <oneapi/tbb/combinable.h>

#include "compare/tensor/tensor_runs.hpp"

namespace ordito::compare {
namespace {

/// Which axes run over quantities of their own.
struct Layout {
  std::size_t columns = 1;
  std::size_t planes = 1;
  std::size_t rounds = 1;    ///< How often the planes come in turn, as the channels of a batch do.
  bool may_be_grid = false;  ///< Then a column that is zero but for the others' rounding is no quantity.
};

Layout layout_of(const Tensor& tensor) {
  constexpr std::size_t kMostComponents = 16;
  constexpr std::size_t kMostColumns = 1 << 16;
  constexpr std::size_t kEnough = 8;
  Shape shape(tensor.shape.begin(), tensor.shape.end() - (tensor.complex ? 1 : 0));
  std::erase(shape, 1);
  const std::size_t size = count_of(shape);
  if (shape.size() < 2 || size == 0) return {};
  const std::size_t width = shape.back();
  const std::size_t rows = size / width;
  Layout layout;
  if (width <= kMostComponents || (rows >= kEnough && width <= kMostColumns)) layout.columns = width;
  if (shape[0] <= kMostComponents && size / shape[0] >= kEnough * shape[0]) layout.planes = shape[0];
  if (shape.size() > 2 && shape[1] <= kMostComponents && size / shape[0] / shape[1] >= kEnough * kEnough) {
    layout.rounds = layout.planes > 1 ? 1 : shape[0];
    layout.planes *= shape[1];
  }
  layout.may_be_grid = width > kMostComponents && (shape.size() > 2 || rows < kEnough * width);
  return layout;
}

struct Scales {
  std::vector<Scale> columns;
  std::vector<Scale> planes;
  std::vector<std::array<double, 2>> bounds;  ///< Those of the columns, side by side.
};

/// Most values lie between the bounds, and cost no more than this test.
[[gnu::always_inline]] inline void add_to(Scale& scale, std::array<double, 2>& bounds, double x, double y) {
  if (x >= bounds[0] && x <= bounds[1] && y >= bounds[0] && y <= bounds[1]) return;
  scale.add(0, x);
  scale.add(1, y);
  bounds = scale.inner_bounds();
}

Scales scales_of(const Tensor& a, const Tensor& b, const Layout& layout) {
  const std::size_t pair = a.complex ? 2 : 1;
  const std::size_t plane = a.size() / layout.planes / layout.rounds;
  const Scales empty{std::vector<Scale>(layout.columns), std::vector<Scale>(layout.planes),
                     std::vector(layout.columns, Scale().inner_bounds())};
  const auto add_run = [&](Scales& scales, std::size_t first, std::span<const double> x, std::span<const double> y) {
    const std::span columns(scales.columns);
    const std::span bounds(scales.bounds);
    const std::size_t shift = pair - 1;
    const std::size_t width = pair * layout.columns;
    std::size_t place = first % width;
    for (std::size_t k = 0; k < x.size(); ++k) {
      // Constants and zeros never get between the bounds.
      const bool is_new = k < width || x[k] != x[k - width] || y[k] != y[k - width];
      if (is_new) add_to(columns[place >> shift], bounds[place >> shift], x[k], y[k]);
      if (++place == width) place = 0;
    }
    for (std::size_t k = 0; layout.planes > 1 && k < x.size();) {
      const std::size_t number = (first + k) / plane;
      std::array<double, 2> own = scales.planes[number % layout.planes].inner_bounds();
      for (; k < x.size() && first + k < (number + 1) * plane; ++k)
        add_to(scales.planes[number % layout.planes], own, x[k], y[k]);
    }
  };
  Scales all = empty;
  tbb::combinable<Scales> of_threads(empty);
  for_each_run(a, b, [&](std::size_t block, std::size_t first, auto x, auto y) {
    add_run(block == 0 ? all : of_threads.local(), first, x, y);
  });
  of_threads.combine_each([&](const Scales& scales) {
    for (std::size_t k = 0; k < layout.columns; ++k) all.columns[k].add(scales.columns[k]);
    for (std::size_t k = 0; k < layout.planes; ++k) all.planes[k].add(scales.planes[k]);
  });
  return all;
}

Storage storage_of(const Tensor& a, const Tensor& b) {
  const auto fits_float32 = [](const Tensor& side) { return size_of(side.type) <= (side.is_whole() ? 2 : 4); };
  return {a.type == b.type ? a.type : steps_of(fits_float32(a) && fits_float32(b))};
}

/// The entries of a short vector, such as an origin, may each have an offset of their own.
double scale_of_all(const Tensor& a, const Tensor& b, const Scale& whole, Storage storage) {
  constexpr std::size_t kShort = 4;
  if (a.size() == 1) return scale_of_one(a[0], b[0], storage.is_decimal).value_or(whole.magnitude());
  return a.size() <= kShort ? std::min(whole.value(storage), whole.as_constant(storage)) : whole.value(storage);
}

/// What the columns of a grid may lose by rounding. A few large ones would be quantities of their own.
double floor_of_grid(const std::vector<Scale>& columns, Steps steps) {
  constexpr double kSteps = 16;
  std::vector<double> sizes(columns.size());
  std::ranges::transform(columns, sizes.begin(), &Scale::magnitude);
  const auto high = sizes.begin() + std::ssize(sizes) * 3 / 4;
  std::ranges::nth_element(sizes, high);
  return kSteps * step_at(*high, steps) / kDefaultShare;
}

std::size_t strictest_of(const std::vector<Rule>& rules) {
  return static_cast<std::size_t>(std::ranges::min_element(rules, {}, &Rule::absolute) - rules.begin());
}

}  // namespace

TensorRules::TensorRules(const Tensor& a, const Tensor& b, const Tolerance& tolerance, std::optional<Storage> storage)
    : pair_(a.complex ? 2 : 1), plane_(std::max<std::size_t>(1, a.size())) {
  make_rules(a, b, tolerance, storage.value_or(storage_of(a, b)));
  strictest_column_ = strictest_of(columns_);
  strictest_plane_ = strictest_of(planes_);
  const std::size_t width = pair_ * columns_.size();
  for (std::size_t i = 0; i < std::max(width, std::min(a.size(), kRun)); ++i)
    limits_.push_back(columns_[i % width / pair_].absolute());
}

void TensorRules::make_rules(const Tensor& a, const Tensor& b, const Tolerance& tolerance, Storage stored) {
  if (a.is_whole() && b.is_whole()) {
    columns_ = planes_ = {Rule::exact()};
    return;
  }
  const Layout layout = layout_of(a);
  const Scales scales = scales_of(a, b, layout);
  Scale whole;
  double diagonal = 0;
  for (const Scale& column : scales.columns) {
    whole.add(column);
    diagonal = std::hypot(diagonal, column.range());
  }
  const double of_whole = scale_of_all(a, b, whole, stored);
  const double least = layout.may_be_grid ? std::min(of_whole, floor_of_grid(scales.columns, stored.steps)) : 0;
  if (a.is_positions && (layout.columns == 2 || layout.columns == 3) && diagonal > 0) {
    columns_ = planes_ = {Rule(tolerance, diagonal, stored.steps)};
    return;
  }
  for (const Scale& column : scales.columns)
    columns_.emplace_back(tolerance, layout.columns == 1 ? of_whole : std::max(column.value(stored), least),
                          stored.steps);
  for (const Scale& plane : scales.planes)
    planes_.emplace_back(tolerance, layout.planes == 1 ? HUGE_VAL : plane.value(stored), stored.steps);
  plane_ = std::max<std::size_t>(1, a.size() / layout.planes / layout.rounds);
}

void TensorRules::limits_from(std::size_t first, std::span<double> limits) const {
  const std::size_t width = pair_ * columns_.size();
  for (std::size_t k = 0; k < limits.size();) {
    const std::size_t place = (first + k) % width;
    const std::size_t count = std::min({limits.size() - k, limits_.size() - place, plane_ - (first + k) % plane_});
    const double of_plane = planes_[(first + k) / plane_ % planes_.size()].absolute();
    for (std::size_t i = 0; i < count; ++i) limits[k + i] = std::min(limits_[place + i], of_plane);
    k += count;
  }
}

}  // namespace ordito::compare
