// Where the lanes of a warp part at branches, and where their paths meet again.
#pragma once

#include <optional>

#include "ptx/flow.hpp"

namespace ordito::ptx {

/// The code from some branches to the first place that all their paths come to, but for those that end the thread.
struct Stretch {
  /// The last statement of a block that leads into it.
  struct Entry {
    std::size_t statement;
    bool is_for_all;  ///< Otherwise only the lanes that take one side of that branch enter.
  };

  std::vector<std::size_t> branches;
  std::vector<Entry> entries;
  std::optional<std::size_t> end;  ///< The first statement after it; none if only the threads' ends are.
  Marks inside;
};

[[nodiscard]] std::vector<Stretch> find_stretches(std::span<const Statement> body, const Blocks& blocks);

}  // namespace ordito::ptx
