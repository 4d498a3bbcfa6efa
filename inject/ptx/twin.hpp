// Makes a module of its own for a kernel's twin, whose adds wait in a shadow.
#pragma once

#include "ptx/analysis.hpp"

namespace ordito::ptx {

enum class Purpose {
  twin,
  noting,    ///< The kernel itself, with a protocol::Ledger in place of the shadow.
  unsteady,  ///< The same, which rounds otherwise where no ledger shows it: in products, and in shared memory.
};

struct TwinOptions {
  std::string target;  ///< Such as "sm_90".
  int newest_version;  ///< Of PTX, that the driver reads.
  int registers;       ///< The most that a thread may have.
  Purpose purpose = Purpose::twin;
  bool fuses = true;  ///< The kernel's assembler was allowed to fuse a product and a sum.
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

/// With its loops of compare-and-swap as adds, where they are no more than that.
[[nodiscard]] Function read_kernel(const Module& module, const Item& item);

/// The kernel as it is, in a module of its own for another GPU.
[[nodiscard]] std::string retargeted(const Module& module, const Item& kernel, const TwinOptions& options);

/// `helpers` has the functions of sums/helpers.cu. Throws a Refusal.
[[nodiscard]] Twin make_twin(const Module& module, Function kernel, const Analysis& analysis, const Module& helpers,
                             const TwinOptions& options);

}  // namespace ordito::ptx
