// The code that stands in for one atomic instruction.
#pragma once

#include <cstdint>

namespace ordito::turns {

struct Site {
  std::uintptr_t address;
  unsigned length;
  unsigned distance_at;  ///< The place in it of an offset from the next instruction, or 0.
  bool is_swap;
};

/// Only the instruction's own bytes change, so no jump can land inside a patch. Those after a short one become the
/// upper bytes of its jump, so they must not change later. False if there is no room where that leads.
[[nodiscard]] bool redirect(const Site& site);

}  // namespace ordito::turns
