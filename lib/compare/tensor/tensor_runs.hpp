// Goes through two tensors of one size on all cores, with little of them in memory at a time.
#pragma once

#include <oneapi/tbb/parallel_for.h>

#include "data/tensor.hpp"

namespace ordito::compare {

constexpr std::size_t kRun = 1024;
constexpr std::size_t kRunsOfBlock = 512;

[[nodiscard]] inline std::size_t blocks_of(const Tensor& tensor) {
  return (tensor.size() + kRun * kRunsOfBlock - 1) / (kRun * kRunsOfBlock);
}

/// Calls `visit(block, first, x, y)` with each run of elements as doubles. Those of a block come in order.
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
      visit(block, first, std::span<const double>(x).first(count), std::span<const double>(y).first(count));
    }
    for (const Tensor* tensor : {&a, &b}) tensor->passed(begin, end - begin);
  });
  for (const Tensor* tensor : {&a, &b}) tensor->owner.release(tensor->data);
}

}  // namespace ordito::compare
