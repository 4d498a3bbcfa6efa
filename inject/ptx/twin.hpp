// Makes a module of its own for a kernel's twin, whose adds wait in a shadow.
#pragma once

#include "ptx/analysis.hpp"

namespace ordito::ptx {

struct TwinOptions {
  std::string target;  ///< Such as "sm_90".
  int newest_version;  ///< Of PTX, that the driver reads.
  int registers;       ///< The most that a thread may have.
  bool fuses = true;   ///< The kernel's assembler was allowed to fuse a product and a sum.
};

struct Variable {
  std::string name;
  bool has_own_copy;  ///< Which serves if the assembler has left the kernel's out.
};

/// It takes the kernel's arguments, the address of each variable, and a protocol::TwinArgument.
struct Twin {
  std::string ptx;
  std::vector<Variable> variables;
};

/// `helpers` has the functions of atomics/helpers.cu. Throws a Refusal.
[[nodiscard]] Twin make_twin(const Module& module, Function kernel, const Analysis& analysis, const Module& helpers,
                             const TwinOptions& options);

}  // namespace ordito::ptx
