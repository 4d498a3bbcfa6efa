// Which of a kernel's floating-point adds can wait until it ends, and what else must then be watched. An add waits only
// where nothing could tell. All that is not understood leaves it as it is, with a note.
#pragma once

#include <set>

#include "ptx/look_back.hpp"

namespace ordito::ptx {

enum class Role {
  none,
  add,      ///< It is put off.
  access,   ///< It may touch a word that adds are waiting for.
  meeting,  ///< Other threads may go on from here, or this one ends.
};

struct Analysis {
  std::vector<Role> roles;           ///< One for each statement; empty if no add can be put off.
  std::vector<std::string> notes;    ///< Which adds stay as they are, and why.
  bool puts_off_shared = false;      ///< Adds in shared memory wait too, until their word is used.
  bool has_shared_pointers = false;  ///< A generic address may lie in shared memory.
  /// The pointers that the adds go through, by argument and offset in it, as far as they are known.
  std::set<std::pair<std::size_t, std::size_t>> pointers;
  LookBack look_back;  ///< For a scan, whose adds are not atomic.

  [[nodiscard]] bool has_twin() const { return !roles.empty() || !look_back.empty(); }
};

/// `others_add` says whether code that is linked with the module has such adds in its functions.
[[nodiscard]] Analysis analyse(const Module& module, const Function& kernel, bool others_add = false);

/// Whether its own body adds floating-point numbers to memory atomically, in any way.
[[nodiscard]] bool has_float_adds(const Item& item);

}  // namespace ordito::ptx
