// Sums of one block of items, shared by the cpu and sim back ends.
#pragma once

#include <array>

#include "backends/cpu/simd.hpp"
#include "backends/host.hpp"
#include "job.hpp"
#include "primitives/sum.hpp"

namespace ordito::kernels {

template <class F, class T>
void compute_values(const F& f, std::size_t begin, std::size_t end, T* values) {
  for (std::size_t i = begin; i < end; ++i) values[i - begin] = f(i);
}

/// Without branches, so that a loop of it is done in vectors.
inline float working_in_vectors(Half x) {
  const u32 magnitude = x.bits & 0x7fffU;
  const u32 normal = (magnitude << 13) + (112U << 23) * (magnitude >= 0x7c00 ? 2 : 1);
  const auto subnormal = bit_cast<u32>(static_cast<float>(static_cast<i32>(magnitude)) * 0x1p-24F);
  const u32 is_subnormal = magnitude < 0x400 ? ~0U : 0;
  return bit_cast<float>((u32{x.bits} >> 15 << 31) | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

inline float working_in_vectors(Bfloat x) { return working(x); }

template <class T>
requires(sizeof(T) == 2) void compute_values(const AnyElement<T>& f, std::size_t begin, std::size_t end,
                                             float* values) {
  std::size_t i = begin;
  if (f.columns == 1 && f.values.row_stride == 1) {
    for (const std::size_t last = lesser(end, f.count); i < last; ++i)
      values[i - begin] = working_in_vectors(f.values.data[i]);
  }
  for (; i < end; ++i) values[i - begin] = f(i);
}

/// Calls `use` with the values `f(begin)` to `f(end - 1)`, of which there are at most a block.
template <class F, class Use>
auto with_values(const F& f, std::size_t begin, std::size_t end, const Use& use) {
  using T = decltype(f(0));
  if constexpr (std::is_same_v<F, Stored<T>>) {
    return use(std::span(f.values + begin, end - begin));
  } else {
    std::array<T, HostBackend::kBlock> values;
    compute_values(f, begin, end, values.data());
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
