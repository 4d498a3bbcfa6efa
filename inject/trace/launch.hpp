// A kernel launch that can be made again.
#pragma once

#include "trace/kernels.hpp"

namespace ordito::inject {

struct Grid {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;

  [[nodiscard]] u64 shape() const;
};

/// A launch as the program's call gives it. It points to the caller's memory.
struct LaunchCall {
  CUfunction function;
  Grid grid;
  void** arguments;
  void** extra;
  std::span<const CUlaunchAttribute> attributes = {};
};

class KernelLaunch {
 public:
  KernelLaunch(const LaunchCall& call, Kernel& launched);

  void queue(CUstream stream) const;
  /// The twin of a kernel with exact adds leaves them in a shadow, whose layout varies. It counts as one with the
  /// kernel that rounds them, which `queue` adds by itself. The program's own launch of that then finds nothing to do.
  void queue_rounding(CUstream stream) const;
  /// Adds all in its arguments that could be a pointer.
  void add_words(std::vector<u64>& words) const;

  CUfunction function;
  Kernel* kernel;
  Grid grid;

 private:
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<std::string> arguments_;
  bool is_packed_ = false;  ///< All the arguments are in one buffer.
};

}  // namespace ordito::inject
