#include "twins/residence.hpp"

#include <algorithm>
#include <atomic>

#include "order/stops.hpp"

namespace ordito::atomics {
namespace {

std::atomic<bool> leaves_room = false;

}  // namespace

cuda::u64 blocks_of(const cuda::Grid& grid) { return cuda::u64{grid.blocks[0]} * grid.blocks[1] * grid.blocks[2]; }

cuda::u64 resident_blocks(CUfunction function, const cuda::Grid& grid) {
  int each = 0;
  CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, &each, function, static_cast<int>(grid.threads_of_block()),
       grid.shared_bytes);
  const cuda::u64 all = cuda::u64{1} * each * cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return std::min(all, blocks_of(grid));
}

unsigned blocks_in_rounds(CUfunction twin, const cuda::Grid& grid, bool needs_all) {
  const unsigned lanes = (grid.threads_of_block() + 31) / 32 * 32;
  const cuda::Grid any{
      {std::min(order::kMostBlocks, order::kMostLanes / lanes), 1, 1}, grid.threads, grid.shared_bytes};
  const cuda::u64 most = resident_blocks(twin, any);
  return static_cast<unsigned>(std::min(blocks_of(grid), leaves_room && !needs_all ? (most + 1) / 2 : most));
}

void leave_room() { leaves_room = true; }

}  // namespace ordito::atomics
