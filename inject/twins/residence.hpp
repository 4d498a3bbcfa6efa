// A twin that runs in rounds launches only as many blocks as the GPU holds at once.
#pragma once

#include "cuda/launch.hpp"

namespace ordito::atomics {

[[nodiscard]] cuda::u64 blocks_of(const cuda::Grid& grid);
/// How many of the launch's blocks the current device runs of that function at once.
[[nodiscard]] cuda::u64 resident_blocks(CUfunction function, const cuda::Grid& grid);
/// How many a twin is launched with. Its results depend on that.
[[nodiscard]] unsigned blocks_in_rounds(CUfunction twin, const cuda::Grid& grid, bool needs_all);

/// The program has a kernel that waits for other work. Twins leave room for that from now on, or each could wait for
/// the other.
void leave_room();

}  // namespace ordito::atomics
