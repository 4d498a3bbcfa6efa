// From the stacks at a launch to the place in the user's code.
#pragma once

#include "trace/trace.hpp"

namespace ordito::trace {

struct NativeFrame {
  std::string object;
  std::uint64_t offset;
  std::string symbol;  ///< Only if it is exported.
};

struct PythonFrame {
  std::string file;
  std::uint64_t line;
  std::string function;
  bool is_users;  ///< Not of an installed package.
};

/// From the innermost frame.
struct Stacks {
  std::vector<NativeFrame> native;
  std::vector<PythonFrame> python;
};

struct Caller {
  std::string function;
  std::string place;
  bool is_users = false;  ///< It has a line, which is not in a header of the system, of CUDA or of TBB.
  std::size_t frame = 0;
};

/// Each frame of one object gives a caller, after one for each function that is inlined there. binutils reads symbols
/// that are not exported, and lines.
[[nodiscard]] std::vector<Caller> looked_up(std::span<const NativeFrame> frames);

/// Fills in `where`, `callers` and `autograd_node`.
void find_callers(const Stacks& stacks, const std::string& kernel, Variation& variation);

}  // namespace ordito::trace
