// The backward pass of sampling at the points of a grid. Each tap of each point is a row of a group sum, whose groups
// are the input's pixels. A row is kept as a weight, and the point's upstream values.
#pragma once

#include "layers/taps.hpp"
#include "primitives/sorted_sums.hpp"

namespace ordito::kernels {

template <class T>
struct TapRows {
  using Element = T;
  using Term = TermOf<T>;
  static constexpr bool kMayDrop = true;
  static constexpr u32 kAbreast = 8;

  i32* groups;
  Term* weights;
  T* values;  ///< A row for each point, of whole runs.
  T* gradient;
  u32 columns;
  u32 channels;
  u32 pixels;
  int tap_bits;

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth>& run_of(u32 point, u32 column) const {
    return *reinterpret_cast<Run<T, kWidth>*>(values + std::size_t{point} * columns + column);
  }

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<Term, kWidth> terms(u32 row, u32 column) const {
    const Run<T, kWidth> run = run_of<kWidth>(row >> tap_bits, column);
    Run<Term, kWidth> products;
    ORDITO_UNROLL
    for (int k = 0; k < kWidth; ++k) products.element[k] = weights[row] * working(run.element[k]);
    return products;
  }

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth> old(u32 /*group*/, u32 /*column*/) const {
    return {};
  }

  template <int kWidth>
  ORDITO_HD void store(u32 group, u32 column, const Run<T, kWidth>& sums) const {
    T* const first = gradient + (group / pixels * channels + column) * pixels + group % pixels;
    ORDITO_UNROLL
    for (int k = 0; k < kWidth; ++k) {
      if (column + k < channels) first[std::size_t{pixels} * k] = sums.element[k];
    }
  }
};

/// Writes a point's rows, and the gradient of its coordinates. It has `kSide` taps along each of `kAxes` axes.
template <class T, int kAxes, int kSide>
struct VisitPoint {
  using Real = TermOf<T>;
  static constexpr int kTaps = kSide * kSide * (kAxes == 3 ? kSide : 1);

  Image<const T> upstream;
  Image<const T> input;
  Image<const T> grid;
  ordito_sampling sampling;
  TapRows<T> rows;
  T* grid_gradient;

  ORDITO_HD void operator()(std::size_t item) const {
    const auto point = static_cast<u32>(item);
    const u32 image = point / grid.pixels();
    const Pixel place = grid.pixel(point % grid.pixels());
    const auto along = [&](u32 axis, u32 size) {
      return Taps<Real, kSide>(working(grid.plane(image, axis)[grid.offset(place)]), size, sampling);
    };
    const auto xs = along(0, input.width);
    const auto ys = along(1, input.height);
    const auto zs = kAxes == 3 ? along(2, input.depth) : ys;

    Run<i32, 4> groups[kTaps / 4];
    Run<Real, 4> weights[kTaps / 4];
    i32 offsets[kTaps];
    ORDITO_UNROLL
    for (int t = 0; t < kTaps; ++t) {
      const i32 x = xs.pixel[t % kSide];
      const i32 y = ys.pixel[t / kSide % kSide];
      const i32 z = kAxes == 3 ? zs.pixel[t / kSide / kSide] : 0;
      const Pixel p{static_cast<u32>(z), static_cast<u32>(y), static_cast<u32>(x)};
      const bool is_inside = (x | y | z) >= 0;
      offsets[t] = is_inside ? static_cast<i32>(input.offset(p)) : 0;
      groups[t / 4].element[t % 4] =
          is_inside ? static_cast<i32>(((image * input.depth + p.z) * input.height + p.y) * input.width + p.x) : -1;
      weights[t / 4].element[t % 4] = product(xs.weight, ys.weight, zs.weight, t);
    }
    if (rows.gradient != nullptr) write_taps(point, groups, weights);

    Real dots[kTaps] = {};
    visit_channels(point, image, upstream.offset(place), offsets, dots);
    if (grid_gradient == nullptr) return;
    Real slopes[3] = {};
    ORDITO_UNROLL
    for (int t = 0; t < kTaps; ++t) {
      if (groups[t / 4].element[t % 4] < 0 || sampling.filter == ORDITO_NEAREST) continue;
      slopes[0] += dots[t] * product(xs.slope, ys.weight, zs.weight, t);
      slopes[1] += dots[t] * product(xs.weight, ys.slope, zs.weight, t);
      slopes[2] += dots[t] * product(xs.weight, ys.weight, zs.slope, t);
    }
    ORDITO_UNROLL
    for (int axis = 0; axis < kAxes; ++axis)
      grid_gradient[item * kAxes + axis] = PairSum{widened(slopes[axis]), 0}.round<T>();
  }

 private:
  static ORDITO_HD Real product(const Real (&x)[kSide], const Real (&y)[kSide], const Real (&z)[kSide], int t) {
    return x[t % kSide] * y[t / kSide % kSide] * (kAxes == 3 ? z[t / kSide / kSide] : 1);
  }

  ORDITO_HD void write_taps(u32 point, const Run<i32, 4> (&groups)[kTaps / 4],
                            const Run<Real, 4> (&weights)[kTaps / 4]) const {
    if (sampling.filter == ORDITO_NEAREST) {
      rows.groups[point] = groups[0].element[0];
      rows.weights[point] = 1;
      return;
    }
    ORDITO_UNROLL
    for (int k = 0; k < kTaps / 4; ++k) {
      reinterpret_cast<Run<i32, 4>*>(rows.groups)[point * (kTaps / 4) + k] = groups[k];
      reinterpret_cast<Run<Real, 4>*>(rows.weights)[point * (kTaps / 4) + k] = weights[k];
    }
  }

  /// Copies the upstream values into a row, and sums their products with each tap's input values.
  ORDITO_HD void visit_channels(u32 point, u32 image, i64 offset, const i32 (&offsets)[kTaps],
                                Real (&dots)[kTaps]) const {
    for (u32 channel = 0; channel < input.channels; channel += kChannelRun) {
      Run<T, kChannelRun> run;
      ORDITO_UNROLL
      for (int k = 0; k < kChannelRun; ++k) run.element[k] = upstream.plane(image, channel + k)[offset];
      if (grid_gradient != nullptr && sampling.filter != ORDITO_NEAREST) {
        ORDITO_UNROLL
        for (int k = 0; k < kChannelRun; ++k) {
          const T* const plane = input.plane(image, channel + k);
          ORDITO_UNROLL
          for (int t = 0; t < kTaps; ++t) {
            const Real sum = std::fma(working(run.element[k]), working(plane[offsets[t]]), dots[t]);
            dots[t] = channel + k < input.channels ? sum : dots[t];
          }
        }
      }
      if (rows.gradient != nullptr) rows.template run_of<kChannelRun>(point, channel) = run;
    }
  }
};

template <class T, class Backend>
void run_layer(Backend& backend, const GridJob& job) {
  const Image<const T> upstream(job.upstream);
  const Image<const T> input(job.input);
  const Image<const T> grid(job.grid);
  const std::size_t points = std::size_t{grid.batch} * grid.pixels();
  const int tap_bits = tap_bits_of(job);
  const std::size_t taps = points << tap_bits;
  TapRows<T> rows{nullptr,        nullptr,        nullptr, nullptr, input.runs() * kChannelRun,
                  input.channels, input.pixels(), tap_bits};
  if (job.input_gradient != nullptr && input.batch * input.channels > 0) {
    rows.groups = backend.template scratch<i32>(taps);
    rows.weights = backend.template scratch<TermOf<T>>(taps);
    rows.values = backend.template scratch<T>(points * rows.columns);
    rows.gradient = static_cast<T*>(job.input_gradient);
  }
  auto* const slopes = static_cast<T*>(job.grid_gradient);
  if (grid.channels == 3) {
    backend.for_each(points, VisitPoint<T, 3, 2>{upstream, input, grid, job.sampling, rows, slopes});
  } else if (job.sampling.filter == ORDITO_CUBIC) {
    backend.for_each(points, VisitPoint<T, 2, 4>{upstream, input, grid, job.sampling, rows, slopes});
  } else {
    backend.for_each(points, VisitPoint<T, 2, 2>{upstream, input, grid, job.sampling, rows, slopes});
  }
  if (rows.gradient == nullptr) return;
  const Index index(matrix_of(rows.groups, taps, 1), std::size_t{input.batch} * input.pixels());
  sum_groups<kChannelRun>(backend, rows, group_rows(backend, index, static_cast<u32>(taps), nullptr), rows.columns);
}

}  // namespace ordito::kernels
