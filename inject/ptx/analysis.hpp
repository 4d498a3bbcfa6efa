// Which of a kernel's floating-point adds can wait until it ends, and what else must then be watched. An add waits only
// where nothing could tell. All that is not understood leaves it as it is, with a note.
#pragma once

#include "ptx/in_step.hpp"
#include "ptx/requests.hpp"

namespace ordito::ptx {

enum class Role {
  none,
  add,      ///< It is put off.
  access,   ///< It may touch a word that adds are waiting for.
  meeting,  ///< Other threads may go on from here, or this one ends.
};

struct Analysis {
  std::vector<Role> roles;           ///< One for each statement; empty if no add can be put off.
  std::vector<Note> notes;           ///< Which adds stay as they are, and why.
  bool puts_off_shared = false;      ///< Adds in shared memory wait too, until their word is used.
  bool has_shared_pointers = false;  ///< A generic address may lie in shared memory.
  bool depends_on_order = false;     ///< Of its other atomics.
  Places pointers;                   ///< That the adds go through, as far as they are known.
  Marks is_read_in_step;             ///< Adds in shared memory that another lane may read with no barrier between.
  Marks is_read_by_warp;             ///< Those that may be read before the block's next barrier.
  /// Those that have all the sums in shared memory, if their words can be kept as in sums/wide_word.hpp.
  std::map<std::string, Layout> wide_variables;
  std::vector<std::string> wide;  ///< For each statement the one of those that it uses, or nothing.
  /// Its early accesses can meet a sum only once their thread has begun a loop again.
  Blocks::Turns turns;
  Requests requests;
  Steps steps;
};

/// `others_add` says whether code that is linked with the module has such adds in its functions. With `orders`, the
/// kernel is to run in rounds if that matters. `shared_room` has the bytes of shared memory that sums may take.
[[nodiscard]] Analysis analyse(const Module& module, const Function& kernel, bool others_add = false,
                               bool orders = false, int shared_room = 0);

/// CUDA's own: printf, assert, a graph's condition, and the slow paths of its mathematics, which read constant tables.
[[nodiscard]] bool is_harmless_callee(const std::string& name);
/// XLA gives its atomics LLVM's default scope, that of the system. Nothing reads a result of XLA's before it is whole.
[[nodiscard]] bool is_scatter_of_xla(const std::string& kernel);

/// Whether its own body adds floating-point numbers to memory atomically, in any way.
[[nodiscard]] bool has_float_adds(const Item& item);

}  // namespace ordito::ptx
