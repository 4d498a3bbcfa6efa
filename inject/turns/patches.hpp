// Sends each atomic instruction whose order can matter through a stub that waits for its thread's turn.
#pragma once

#include "turns/modules.hpp"

namespace ordito::turns {

/// All that have a lock prefix in the module, and the exchanges in `function` and in what that calls. Gives the number
/// that it had to leave.
[[nodiscard]] std::size_t patch_atomics(const Module& module, const void* function);

}  // namespace ordito::turns
