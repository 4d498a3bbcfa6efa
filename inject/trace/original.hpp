// The kernels that twins stand for, as a replay needs them to hold the two against each other.
#pragma once

#include "cuda/modules.hpp"
#include "replay/likeness.hpp"
#include "trace/gpu.hpp"
#include "trace/launch.hpp"
#include "twins/plan.hpp"

namespace ordito::inject {

class Originals {
 public:
  explicit Originals(cuda::Modules& modules) : modules_(modules) {}

  /// It refers to all three.
  [[nodiscard]] replay::Original of(const KernelLaunch& twin, Gpu& gpu, CUstream stream);

 private:
  [[nodiscard]] const atomics::Yardstick& yardstick_for(const KernelLaunch& twin);

  cuda::Modules& modules_;
  std::map<const Kernel*, atomics::Yardstick> yardsticks_;
};

}  // namespace ordito::inject
