// The backward pass of interpolation, pooling and padding. Each input gathers its terms from the outputs that took it,
// and nothing is scattered.
#pragma once

#include <utility>

#include "layers/padding.hpp"

namespace ordito::kernels {

template <class Real>
struct AxisTable {
  Filter filter;
  u32 ring;       ///< The longest span.
  Real* weights;  ///< A ring for each output, where an input has the place of its number.
  Span* takers;   ///< The outputs that take each input.

  [[nodiscard]] ORDITO_HD u32 entries() const { return static_cast<u32>(filter.inputs) + filter.outputs; }

  [[nodiscard]] ORDITO_HD const Real* weights_of(u32 input) const { return weights + input % ring; }

  ORDITO_HD void fill(u32 entry) const {
    if (entry < static_cast<u32>(filter.outputs)) {
      filter.weigh(static_cast<i32>(entry), [&](i32 input, double weight) {
        weights[std::size_t{entry} * ring + input % ring] = static_cast<Real>(weight);
      });
    } else {
      const auto input = static_cast<i32>(entry - filter.outputs);
      takers[input] = {first_beyond(input, true), first_beyond(input, false)};
    }
  }

 private:
  /// The first output whose span ends, or begins, after the input.
  [[nodiscard]] ORDITO_HD i32 first_beyond(i32 input, bool by_end) const {
    i32 low = 0;
    for (i32 high = filter.outputs; low < high;) {
      const i32 middle = low + (high - low) / 2;
      const Span span = filter.span(middle);
      (by_end ? span.end : span.begin) > input ? high = middle : low = middle + 1;
    }
    return low;
  }
};

template <class Real>
struct FillTables {
  AxisTable<Real> z, y, x;

  ORDITO_HD void operator()(std::size_t entry) const {
    const std::size_t before_x = std::size_t{z.entries()} + y.entries();
    const AxisTable<Real> table = entry < z.entries() ? z : entry < before_x ? y : x;
    table.fill(static_cast<u32>(entry < z.entries() ? entry : entry - (entry < before_x ? z.entries() : before_x)));
  }
};

/// The outputs that took an input form a box.
template <class T, bool kPicks>
struct WeightedTerms {
  using Real = TermOf<T>;

  FillTables<Real> tables;
  Image<const T> upstream;
  Image<const i64> chosen;

  /// Calls `use(k, term)` with the terms of `kWidth` channels.
  template <int kWidth, class Use>
  ORDITO_HD void for_each(u32 image, u32 channel, Pixel p, u32 number, const Use& use) const {
    const Span zs = tables.z.takers[p.z];
    const Span ys = tables.y.takers[p.y];
    const Span xs = tables.x.takers[p.x];
    const Real* const z_weights = tables.z.weights_of(p.z);
    const Real* const y_weights = tables.y.weights_of(p.y);
    const Real* const x_weights = tables.x.weights_of(p.x);
    for (u32 z = zs.begin; z < static_cast<u32>(zs.end); ++z) {
      for (u32 y = ys.begin; y < static_cast<u32>(ys.end); ++y) {
        const Real outer = z_weights[std::size_t{z} * tables.z.ring] * y_weights[std::size_t{y} * tables.y.ring];
        const Pixel first{z, y, static_cast<u32>(xs.begin)};
        const Real* inner = x_weights + std::size_t{first.x} * tables.x.ring;
        const T* values = upstream.plane(image, channel) + upstream.offset(first);
        const i64* picks = kPicks ? chosen.plane(image, channel) + chosen.offset(first) : nullptr;
        for (i32 x = xs.begin; x < xs.end; ++x, inner += tables.x.ring, values += upstream.strides[4]) {
          Real terms[kWidth];
          ORDITO_UNROLL
          for (int k = 0; k < kWidth; ++k) {
            const bool is_there = channel + k < upstream.channels;
            terms[k] = is_there ? outer * *inner * working(values[k * upstream.strides[1]]) : 0;
            if (kPicks && is_there && picks[k * chosen.strides[1]] != number) terms[k] = 0;
          }
          if (kPicks) picks += chosen.strides[4];
          ORDITO_UNROLL
          for (int k = 0; k < kWidth; ++k) use(k, terms[k]);
        }
      }
    }
  }
};

/// An item is a run of channels of a pixel. Items follow the gradient's order in memory.
template <class T, class Terms>
struct GatherTerms {
  using Real = TermOf<T>;

  Terms terms;
  Image<T> gradient;

  ORDITO_HD void operator()(std::size_t item) const {
    const u32 each = gradient.pixels() * gradient.runs();
    const u32 image = static_cast<u32>(item) / each;
    const u32 within = static_cast<u32>(item) % each;
    const bool is_channels_last = gradient.strides[1] == 1;
    const u32 inner = is_channels_last ? gradient.runs() : gradient.pixels();
    const u32 number = is_channels_last ? within / inner : within % inner;
    const u32 channel = (is_channels_last ? within % inner : within / inner) * kChannelRun;
    PairSum sums[kChannelRun] = {};
    const Pixel pixel = gradient.pixel(number);
    terms.template for_each<kChannelRun>(image, channel, pixel, number,
                                         [&](int k, Real term) { sums[k].add(widened(term)); });
    const i64 offset = gradient.offset(pixel);
    u32 undecided = 0;
    ORDITO_UNROLL
    for (int k = 0; k < kChannelRun; ++k) {
      if (channel + k >= gradient.channels) break;
      gradient.plane(image, channel + k)[offset] = sums[k].template round<T>();
      undecided |= sums[k].template decides<T>() ? 0 : 1U << k;
    }
    for (u32 k = channel; undecided != 0; ++k, undecided >>= 1) {
      if ((undecided & 1) == 0) continue;
      LongSum<T> sum{};
      terms.template for_each<1>(image, k, pixel, number, [&](int /*k*/, Real term) { sum.add(term); });
      gradient.plane(image, k)[offset] = sum.round();
    }
  }
};

template <class T, class Backend>
void run_layer(Backend& backend, const ResampleJob& job) {
  using Real = TermOf<T>;
  const Image<T> gradient(job.gradient);
  const std::size_t items = std::size_t{gradient.batch} * gradient.runs() * gradient.pixels();
  if (items == 0) return;
  const auto gather = [&]<class Terms>(const Terms& terms) {
    backend.for_each(items, GatherTerms<T, Terms>{terms, gradient});
  };
  const auto filter_of = [&](int a) {
    return Filter{job.axes[a], static_cast<i32>(job.gradient.sizes[2 + a]),
                  static_cast<i32>(job.upstream.sizes[2 + a])};
  };
  const Image<const T> upstream(job.upstream);
  if (job.axes[0].filter >= ORDITO_REFLECTED)
    return gather(PaddedTerms<T>{filter_of(0), filter_of(1), filter_of(2), upstream});

  std::array<AxisTable<Real>, 3> axes{};
  std::size_t weights = 0;
  std::size_t inputs = 0;
  for (int a = 0; a < 3; ++a) {
    const Filter filter = filter_of(a);
    axes[a] = {filter, static_cast<u32>(filter.longest_span()), nullptr, nullptr};
    weights += std::size_t{axes[a].ring} * filter.outputs;
    inputs += filter.inputs;
  }
  Span* takers = backend.template scratch<Span>(inputs + weights);  // The weights follow them.
  auto* next = reinterpret_cast<Real*>(takers + inputs);
  std::size_t entries = 0;
  for (AxisTable<Real>& table : axes) {
    table.takers = std::exchange(takers, takers + table.filter.inputs);
    table.weights = std::exchange(next, next + std::size_t{table.ring} * table.filter.outputs);
    entries += table.entries();
  }
  const FillTables<Real> tables{axes[0], axes[1], axes[2]};
  backend.for_each(entries, tables);
  const Image<const i64> chosen(job.chosen);
  chosen.data != nullptr ? gather(WeightedTerms<T, true>{tables, upstream, chosen})
                         : gather(WeightedTerms<T, false>{tables, upstream, chosen});
}

}  // namespace ordito::kernels
