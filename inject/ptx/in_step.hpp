// Keeps a warp's lanes in step.
//
// Kernels count on the lanes that take one path making their accesses together, although PTX does not promise it. The
// hardware gives that up for good once a lane has waited for a lock, as one in a twin's helpers may: not even a barrier
// surely joins them again. So a twin works out which lanes would be together, and has those wait for each other around
// each write whose order could matter.
#pragma once

#include "ptx/emitter.hpp"
#include "ptx/stretches.hpp"

namespace ordito::ptx {

/// What `plan_steps` must know of each statement.
struct Accesses {
  Marks parts;          ///< A twin may leave lanes apart from here on,
  bool parts_at_start;  ///< or from its start.
  Marks shared;         ///< It may touch that memory,
  Marks global;
  Marks commutes;              ///< It writes, and its order among others that commute does not matter.
  Marks waits;                 ///< It may wait for other lanes.
  bool has_scheduler = false;  ///< Which can hold lanes for as long as others may still come.
};

struct Steps {
  Marks waits_before;
  Marks waits_after;
  Marks takes_lanes;           ///< It asks which lanes are together, or acts on those.
  Marks narrows;               ///< Branches.
  std::vector<Stretch> joins;  ///< At whose end the lanes that entered together are so again.
  /// If some stretch has lanes that wait for others, waiting at its end could hang them. These are then all the
  /// statements that wait, and the lanes are found anew at those that the whole warp takes part in.
  Marks regroups = {};
  /// In their place, with a scheduler: where paths may meet, each before those that it leads to.
  std::vector<std::size_t> crossings = {};
  bool is_safe = true;  ///< False if values may pass through shared memory between such an end and that.

  [[nodiscard]] bool empty() const { return narrows.empty(); }
};

[[nodiscard]] Steps plan_steps(std::span<const Statement> body, const Blocks& blocks, const Accesses& accesses);

/// Before a move of a crossing's rank into a register, which is to get the lanes that meet there.
constexpr std::string_view kJoins = R"(.pragma "joins";)";

/// What a twin has before, in place of and after each statement, and at its start.
struct StepCode {
  std::string start;
  std::vector<std::string> before;
  std::vector<std::string> itself;
  std::vector<std::string> after;
};

[[nodiscard]] StepCode code_for(std::span<const Statement> body, const Steps& steps, Emitter& emitter);

/// Whether the collective's last operand names its lanes.
[[nodiscard]] bool has_mask(const Statement& s);
/// Of a register of ours: it has lanes that are kept in step.
[[nodiscard]] bool is_step_mask(std::string_view name);

/// Where lanes wait for each other by the program's own wish.
[[nodiscard]] Marks syncs_in(std::span<const Statement> body);

}  // namespace ordito::ptx
