// Holds a twin against its own kernel, from the same input. It looks only at what the two leave in memory, so it rests
// on none of the reasoning that made the twin.
#pragma once

#include <optional>

#include "replay/machine.hpp"

namespace ordito::replay {

/// Runs a launch from the input.
using Rerun = std::function<void(const Launch&)>;

/// The kernel that a twin stands for.
struct Original {
  Launch launch;
  unsigned summed = 0;             ///< A bit for each of `float_types` that its adds have,
  unsigned computed = 0;           ///< and for each that it works with at all.
  bool depends_on_order = false;   ///< Its other atomics may give the twin another result that is as right.
  std::vector<Span> scratch = {};  ///< Which a twin leaves otherwise by design.
  /// Runs it once more from its PTX, and gives what its adds rounded away, as in protocol::Ledger; or nothing, if that
  /// cannot be had. Unless it `is_steady`, it rounds otherwise wherever that ledger does not look.
  std::function<std::vector<double>(const Rerun&, bool is_steady)> measure_roundings = {};
};

struct Gap {
  std::uint64_t words;
  const char* type;
  double size;  ///< Over the largest value that differs.
};

/// In these pages, beyond rounding, and beyond how far the kernel's own replays are from each other.
[[nodiscard]] std::optional<Gap> find_gap(Machine& machine, std::span<const Span> pages, const Launch& twin,
                                          const Original& original, const Rerun& rerun);

}  // namespace ordito::replay
