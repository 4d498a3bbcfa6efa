// Runs one form of a function on the GPU. Each source file that includes this has its own compiler flags.
#pragma once

#include "backends/cuda/runtime.cuh"
#include "math/standard.hpp"

namespace ordito::kernels::math {

struct DeviceArguments {
  const float* x;
  const float* y;
  std::size_t count;
};

constexpr unsigned kMathThreads = 256;
constexpr unsigned kTimedBlocks = 8192;
constexpr unsigned kTimedChains = 4;
constexpr unsigned kTimedRounds = 256;
constexpr double kTimedCalls = double{kMathThreads} * kTimedBlocks * kTimedChains * kTimedRounds;

template <class Form>
__global__ void evaluate_kernel(DeviceArguments in, float* results) {
  const std::size_t i = std::size_t{blockIdx.x} * kMathThreads + threadIdx.x;
  if (i < in.count) results[i] = Form::call(in.x[i], in.y[i]);
}

/// Each call's arguments depend on the last result through a mask. That is zero, which the compiler cannot know, so no
/// call can be folded or hoisted, and memory is not what is timed.
template <class Form>
__global__ void throughput_kernel(DeviceArguments in, u32 zero, float* results) {
  const std::size_t i =
      (std::size_t{blockIdx.x} * kMathThreads + threadIdx.x) * in.count / (kMathThreads * kTimedBlocks);
  const u32 x = __float_as_uint(in.x[i]);
  const u32 y = __float_as_uint(in.y[i]);
  u32 last[kTimedChains] = {0, 1, 2, 3};
  for (unsigned round = 0; round < kTimedRounds; ++round) {
#pragma unroll
    for (u32& chain : last) {
      chain = __float_as_uint(Form::call(__uint_as_float(x | (chain & zero)), __uint_as_float(y | (chain & zero))));
    }
  }
  if (((last[0] + last[1] + last[2] + last[3]) & zero) != 0) results[i] = 0;
}

/// Queues the evaluation, or the timed loop, on the default stream.
template <class Form>
void launch_form(DeviceArguments in, bool timed, float* results) {
  if (timed) {
    throughput_kernel<Form><<<kTimedBlocks, kMathThreads>>>(in, 0, results);
  } else {
    evaluate_kernel<Form><<<divide_up(in.count, kMathThreads), kMathThreads>>>(in, results);
  }
  gpu::check(cudaGetLastError(), "launching a math kernel");
}

void launch_intrinsic(Function function, DeviceArguments in, bool timed, float* results);

}  // namespace ordito::kernels::math
