// The library's own jobs on a GPU. They stay apart from cuda.cu, whose assertion changes how every kernel beside it
// calls a function.
//
// In the exact scan each block owns a segment. It sums that, and in a second kernel goes through it from the sum of the
// earlier ones.
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "backends/cuda/backend.cuh"
#include "backends/library_jobs.hpp"

namespace ordito::kernels::gpu {
namespace {

constexpr int kScanThreads = 128;

template <class T>
constexpr std::size_t kScanTile = kScanThreads* Stretch<T>::kLength;

template <class T>
__global__ void __launch_bounds__(kScanThreads)
    sum_segments_kernel(const T* values, std::size_t count, std::size_t segment, BoundedSum* totals, i32* doubt) {
  const std::size_t end = lesser(count, (blockIdx.x + 1) * segment);
  BoundedSum sum{};
  for (std::size_t first = blockIdx.x * segment; first < end; first += kScanTile<T>) {
    Stretch<T> some;
    if (end - first >= kScanTile<T>) {
      cub::LoadDirectStriped<kScanThreads>(threadIdx.x, values + first, some.item);
    } else {
      cub::LoadDirectStriped<kScanThreads>(threadIdx.x, values + first, some.item, static_cast<int>(end - first), T{});
    }
    some.add_to(sum);
  }
  sum = join_block<kScanThreads>(sum, JoinBounded{});
  if (threadIdx.x == 0) totals[blockIdx.x] = sum;
  if (thread_in_grid() == 0) *doubt = 0;
}

template <class T>
__global__ void __launch_bounds__(kScanThreads, 4)
    scan_segments_kernel(const T* values, std::size_t count, std::size_t segment, const BoundedSum* totals, T* out,
                         i32* doubt) {
  using Load = cub::BlockLoad<T, kScanThreads, Stretch<T>::kLength, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<T, kScanThreads, Stretch<T>::kLength, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<BoundedSum, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
  } room;
  __shared__ typename Scan::TempStorage scan_room;

  BoundedSum carried{};
  for (unsigned earlier = threadIdx.x; earlier < blockIdx.x; earlier += kScanThreads) carried.add(totals[earlier]);
  carried = broadcast(join_block<kScanThreads>(carried, JoinBounded{}));
  const std::size_t end = lesser(count, (blockIdx.x + 1) * segment);
  for (std::size_t first = blockIdx.x * segment; first < end; first += kScanTile<T>) {
    const auto length = static_cast<int>(lesser(end - first, std::size_t{kScanTile<T>}));
    Stretch<T> some;
    if (length == kScanTile<T>) {
      Load(room.load).Load(values + first, some.item);
    } else {
      Load(room.load).Load(values + first, some.item, length, T{});
    }
    BoundedSum mine{};
    some.add_to(mine);
    BoundedSum before;
    BoundedSum of_tile;
    Scan(scan_room).ExclusiveScan(mine, before, carried, JoinBounded{}, of_tile);
    carried.add(of_tile);
    some = some.running_sums(before, doubt);
    __syncthreads();
    if (length == kScanTile<T>) {
      Store(room.store).Store(out + first, some.item);
    } else {
      Store(room.store).Store(out + first, some.item, length);
    }
    __syncthreads();
  }
}

template <class T>
void scan_in_segments(Backend& backend, const T* values, std::size_t count, T* out, i32* doubt) {
  const std::size_t tiles = divide_up(count, kScanTile<T>);
  const std::size_t most = 2 * backend.resident(scan_segments_kernel<T>, kScanThreads, tiles * kScanThreads).blocks;
  const std::size_t segment = divide_up(tiles, most) * kScanTile<T>;
  const Backend::Grid grid{divide_up(count, segment), kScanThreads};
  auto* const totals = backend.scratch<BoundedSum>(grid.blocks);
  backend.launch(sum_segments_kernel<T>, grid, values, count, segment, totals, doubt);
  backend.launch(scan_segments_kernel<T>, grid, values, count, segment, totals, out, doubt);
}

}  // namespace

void Backend::start(const LibraryJob& job) {
  start_library_job(*this, job, [this](auto... arguments) { scan_in_segments(*this, arguments...); });
}

}  // namespace ordito::kernels::gpu
