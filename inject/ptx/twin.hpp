// Makes a kernel's twin: a list of passes changes its body, which then gets a module of its own.
#pragma once

#include "ptx/emitter.hpp"
#include "ptx/requests.hpp"

namespace ordito::ptx {

enum class Purpose {
  twin,
  noting,    ///< The kernel itself, with a protocol::Ledger in place of the shadow.
  unsteady,  ///< The same, which rounds otherwise where no ledger shows it: in products, and in shared memory.
};

struct TwinOptions {
  std::string target = "sm_90";
  int newest_version = 0;   ///< Of PTX, that the driver reads.
  int registers = 0;        ///< The most that a thread may have.
  bool fuses = true;        ///< The kernel's assembler was allowed to fuse a product and a sum.
  bool others_add = false;  ///< Code that is linked with the module has such adds in its functions.
  Purpose purpose = Purpose::twin;
  bool orders = false;  ///< It runs in rounds if the order of its atomics could be seen.
  bool has_whole_warps = false;
  int registers_in_rounds = 0;
  int shared_room = 0;  ///< The bytes of shared memory that it may take for sums.

  [[nodiscard]] int architecture() const { return std::atoi(&target.at(3)); }
};

struct Variable {
  std::string name;
  bool has_own_copy;  ///< Which serves if the assembler has left the kernel's out.
};

/// A kernel on its way through the passes, with what they have found.
struct Draft {
  const Module& module;
  const TwinOptions& options;
  Function kernel;
  Emitter emitter = {};
  bool is_cured = false;  ///< Otherwise it has no twin.
  std::vector<Note> notes = {};

  Requests requests = {};
  bool has_sums = false;                 ///< In a shadow, which must be rounded afterwards.
  std::vector<const Item*> used = {};    ///< Of the module.
  std::vector<Variable> variables = {};  ///< It takes their addresses after the kernel's arguments.
  Places pointers = {};                  ///< That its adds go through, as far as they are known.
  int shared_bytes = 0;                  ///< That its sums add.
  bool depends_on_order = false;         ///< Of its other atomics.
  /// The arrays in which a scan's blocks publish, which a twin leaves otherwise than its kernel. They have
  /// `state_bytes` for each block, and for 32 more.
  Places states = {};
  unsigned state_bytes = 0;
};

[[nodiscard]] Draft draft_twin(const Module& module, const Item& kernel, const TwinOptions& options);

/// Of a draft that is cured. Its last argument is a protocol::TwinArgument. `helpers` has the functions of
/// sums/helpers.cu, and `scheduler` those of order/scheduler.cu.
[[nodiscard]] std::string module_of(const Draft& twin, const Module& helpers, const Module& scheduler);

/// The kernel as it is, in a module of its own for another GPU.
[[nodiscard]] std::string retargeted(const Module& module, const Item& kernel, const TwinOptions& options);

/// By its symbol: a scan, or a reduction by key, of anything but integers.
[[nodiscard]] bool is_float_scan(const std::string& symbol);

}  // namespace ordito::ptx
