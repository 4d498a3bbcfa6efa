// Memory of the device that can be had while a kernel runs. cuMemAlloc cannot give that: it waits for a lock, which the
// program holds during a copy, a free or a load that itself waits for the kernel.
#pragma once

#include "cuda/driver.hpp"

namespace ordito::atomics {

/// On the current context's device, and aligned to 2 MiB, of which `bytes` is a multiple. Empty if there is none.
[[nodiscard]] cuda::Span take_memory(cuda::u64 bytes);
/// No kernel may be using it. It does not end with its context.
void release_memory(cuda::Span span);

}  // namespace ordito::atomics
