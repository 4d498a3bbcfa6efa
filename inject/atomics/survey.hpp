// Which of a kernel's floating-point adds can wait until it ends, and what else must then be watched.
#pragma once

#include <set>

#include "atomics/ptx.hpp"

namespace ordito::atomics {

struct Survey {
  enum class Role {
    none,
    add,           ///< It is put off.
    access,        ///< It may touch a word that adds are waiting for.
    fresh_access,  ///< The same, and it must see what other blocks have just done.
    meeting,       ///< Other threads may go on from here, or this one ends.
  };

  std::vector<Role> roles;         ///< One for each statement; empty if no add can be put off.
  std::vector<std::string> notes;  ///< Which adds stay as they are, and why.
  /// Where the sums may lie, which decides only the size of their shadow.
  std::set<std::pair<std::size_t, std::size_t>> pointers;  ///< By argument, and offset in it.
  std::size_t variable_bytes = 0;
  bool has_other_targets = false;
};

[[nodiscard]] Survey survey(const Module& module, const Function& kernel);

}  // namespace ordito::atomics
