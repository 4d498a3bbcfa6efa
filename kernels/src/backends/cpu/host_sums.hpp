// Sums of one block of items, shared by the cpu and sim back ends.
#pragma once

#include <array>

#include "backends/cpu/simd.hpp"
#include "backends/host.hpp"
#include "job.hpp"

namespace ordito::kernels {

/// Calls `use` with the values `f(begin)` to `f(end - 1)`, of which there are at most a block.
template <class F, class Use>
auto with_values(const F& f, std::size_t begin, std::size_t end, const Use& use) {
  using T = decltype(f(0));
  if constexpr (std::is_same_v<F, Stored<T>>) {
    return use(std::span(f.values + begin, end - begin));
  } else {
    std::array<T, HostBackend::kBlock> values;
    for (std::size_t i = begin; i < end; ++i) values[i - begin] = f(i);
    return use(std::span<const T>(values.data(), end - begin));
  }
}

template <class F>
auto ordinary_sum(const F& f, std::size_t begin, std::size_t end) {
  if constexpr (std::is_same_v<decltype(f(0)), float>) {
    return with_values(f, begin, end, simd::ordinary_sum);
  } else {
    std::array<double, 4> lanes{};
    for (std::size_t i = begin; i < end; ++i) lanes[i % lanes.size()] += f(i);
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
}

struct MergeSums {
  template <class Sum>
  Sum operator()(Sum a, const Sum& b) const {
    a.merge(b);
    return a;
  }
};

}  // namespace ordito::kernels
