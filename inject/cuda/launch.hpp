// A kernel launch, in whichever form the program makes it.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "cuda/driver.hpp"

namespace ordito::cuda {

struct Grid {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;

  /// From any of the driver's structures for a launch.
  template <class Given>
  [[nodiscard]] static Grid of(const Given& given) {
    return {{given.gridDimX, given.gridDimY, given.gridDimZ},
            {given.blockDimX, given.blockDimY, given.blockDimZ},
            given.sharedMemBytes};
  }

  [[nodiscard]] u64 shape() const;
  [[nodiscard]] unsigned threads_of_block() const { return threads[0] * threads[1] * threads[2]; }
};

struct Parameter {
  std::size_t offset;
  std::size_t size;

  bool operator==(const Parameter&) const = default;
};

/// A launch may name a CUfunction or, as the runtime does, a CUkernel, which belongs to no context.
[[nodiscard]] bool is_function(CUfunction handle);
/// In the current context.
[[nodiscard]] CUfunction function_of(CUfunction handle);
[[nodiscard]] std::string symbol_of(CUfunction handle);
[[nodiscard]] std::vector<Parameter> parameters_of(CUfunction handle);

/// It points to the caller's memory.
struct LaunchCall {
  CUfunction function;
  Grid grid;
  void** arguments;
  void** extra;
  std::span<const CUlaunchAttribute> attributes = {};

  [[nodiscard]] static LaunchCall of(const CUDA_KERNEL_NODE_PARAMS& node);
  [[nodiscard]] CUDA_KERNEL_NODE_PARAMS as_node() const;

  /// Where each argument lies, also if they are packed into one buffer.
  [[nodiscard]] std::vector<void*> places(std::span<const Parameter> parameters) const;
  [[nodiscard]] CUresult queue(CUstream stream) const;
};

/// A launch with copies of its arguments.
class SavedLaunch {
 public:
  SavedLaunch(const LaunchCall& call, std::span<const Parameter> parameters);

  /// It lasts as long as this and `places`, which it fills.
  [[nodiscard]] LaunchCall call(std::vector<void*>& places) const;
  /// The same, with its arguments in one buffer if they came so.
  [[nodiscard]] LaunchCall as_given(std::vector<void*>& places) const;

  CUfunction function;
  Grid grid;
  std::vector<CUlaunchAttribute> attributes;
  std::vector<std::string> arguments;

 private:
  std::string buffer_;
  std::size_t buffer_size_ = 0;
};

[[nodiscard]] CUlaunchAttribute cooperative();
/// Those of a kernel's node that bear on where its blocks run.
[[nodiscard]] std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node);

}  // namespace ordito::cuda
