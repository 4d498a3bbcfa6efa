// The driver loads code only once the device is idle. A kernel that waits for the host would so hold up a twin's
// loading for ever, where the program has taken care to load its own kernels beforehand.
#pragma once

#include "cuda/driver.hpp"

namespace ordito::atomics {

/// Throws if the current context's work does not end soon. During a capture that cannot be asked, and it returns.
void wait_until_idle();

/// 1 before a capture may begin, and -1 once it has failed to, or has ended.
void count_captures(int change);

}  // namespace ordito::atomics
