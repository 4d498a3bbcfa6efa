// The kernels that start a shadow, and that round its sums into place after a twin.
#include "atomics/shadow.hpp"
#include "protocol.hpp"

using namespace ordito::atomics;
using ordito::protocol::kRounderBlocks;
using ordito::protocol::kRounderThreads;

namespace {

constexpr u32 kEach = kCells / kRounderThreads;
constexpr u32 kEntriesOfBlock = kEntries / kRounderBlocks;
static_assert(kEntriesOfBlock <= kRounderThreads);

/// Together with a long sum, what lives across this call must fit the 1 KiB of stack that threads have by default. A
/// launch that needs more waits for the device.
template <class T>
__device__ __noinline__ void round_slowly(u64 cells, const Header& header, u32 chosen) {
  for (; chosen != 0; chosen &= chosen - 1) {
    const u32 slot = (__ffs(chosen) - 1) * kRounderThreads + threadIdx.x;
    Shadow::round<T>(header, slot, at<u64>(cells)[slot]);
    at<u64>(cells)[slot] = kUnused;
  }
}

/// Says whether this thread found a sum. All its loads are under way together, and then all its swaps.
template <class T>
__device__ __forceinline__ bool round_page(u64 cells, const Header& header) {
  using Bits = typename Format<T>::Bits;
  const u64 lows = header.low;
  const bool is_plain = header.rests == 0 && header.key < kSharedKeys;
  Bits* const words = at<Bits>(header.key) + threadIdx.x;
  u64 high[kEach];
  u64 low[kEach];
  Bits old[kEach];
  Bits found[kEach];
  u32 used = 0;
  u32 left = 0;
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    high[k] = __ldcg(at<u64>(cells) + k * kRounderThreads + threadIdx.x);
    low[k] = lows == 0 ? kUnused : __ldcg(at<u64>(lows) + k * kRounderThreads + threadIdx.x);
  }
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    if (high[k] != kUnused || low[k] != kUnused) used |= 1U << k;
    old[k] = is_plain && (used >> k & 1) != 0 ? __ldcg(words + k * kRounderThreads) : 0;
  }
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    found[k] = old[k];
    if (is_plain && (used >> k & 1) == 0) continue;
    PairSum sum{bit_cast<double>(high[k]), 0};
    if (low[k] != kUnused) sum.add(bit_cast<double>(low[k]));
    sum.add(widened(bit_cast<T>(old[k])));
    if (is_plain && sum.decides<T>()) {
      found[k] = swap_if(words + k * kRounderThreads, old[k], bit_cast<Bits>(sum.round<T>()));
    } else {
      left |= 1U << k;
    }
  }
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    const u32 slot = k * kRounderThreads + threadIdx.x;
    if (found[k] != old[k]) left |= 1U << k;
    if ((left >> k & 1) != 0) continue;
    if (high[k] != kUnused) at<u64>(cells)[slot] = kUnused;
    if (low[k] != kUnused) at<u64>(lows)[slot] = kUnused;
  }
  if (left != 0) round_slowly<T>(cells, header, left);
  return used != 0;
}

/// Pages of earlier launches are forgotten once they take far more room than any one launch has needed.
__device__ void forget_if_stale(Shadow& shadow) {
  constexpr i64 kSpareBlocks = 4096;
  const i64 used = load_volatile(&shadow.used);
  const bool is_stale = used > kSpareBlocks && used > 8 * static_cast<i64>(load_volatile(&shadow.most_pages));
  if (__syncthreads_or(is_stale || load_volatile(&shadow.ran_out) != 0) == 0) return;
  for (u32 i = threadIdx.x; i < kEntries; i += kRounderThreads) shadow.table[i] = {};
  if (threadIdx.x == 0) shadow.used = shadow.spare = shadow.ran_out = 0;
}

__device__ void report(Shadow& shadow, Findings* findings) {
  shadow.most_pages = greater<u64>(shadow.most_pages, load_volatile(&shadow.pages));
  if (findings != nullptr && shadow.rounded_early != 0) findings->rounded_early = 1;
  if (findings != nullptr && shadow.added_plainly != 0) findings->added_plainly = 1;
  if (findings != nullptr && shadow.ran_out != 0) findings->ran_out = 1;
  if (static_cast<u64>(shadow.used) > shadow.first.end) {
    shadow.supply->most_key = shadow.most_key;
    shadow.supply->least_key = ~shadow.least_key_inverted;
  }
  shadow.pages = shadow.rounded_early = shadow.added_plainly = 0;
}

}  // namespace

extern "C" __global__ void ordito_start_shadow(Shadow* shadow, Supply::Extent first, Supply* supply) {
  for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < offsetof(Shadow, first) / 8; i += gridDim.x * blockDim.x)
    reinterpret_cast<u64*>(shadow)[i] = 0;
  shadow->first = first;
  shadow->supply = supply;
}

/// Rounds the sums of a site's pages into place. A page without any is no longer the site's. `findings` may be null.
extern "C" __global__ void __launch_bounds__(kRounderThreads, 2)
    ordito_round_sums(Shadow* shadow, u32 site, Findings* findings, u64 number) {
  __shared__ Page* pages[kEntriesOfBlock];
  __shared__ u64 cells[kEntriesOfBlock];
  __shared__ u32 count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  // Neighbouring pages go to different blocks.
  Page* next = threadIdx.x < kEntriesOfBlock ? &shadow->table[threadIdx.x * kRounderBlocks + blockIdx.x] : nullptr;
  i32 rounded = 0;
  for (bool has_more = true; has_more;) {
    if (next != nullptr) {
      const Page page = *next;
      if ((page.sites & site) != 0) {
        const u32 place = atomicAdd(&count, 1);
        pages[place] = next;
        cells[place] = page.cells;
      }
      next = at<Page>(page.next);
    }
    has_more = __syncthreads_or(next != nullptr) != 0;
    for (u32 i = 0; i < count; ++i) {
      const Header& header = header_of(cells[i]);
      bool is_used = false;
      with_type(header.type, [&]<class T>(T) { is_used = round_page<T>(cells[i], header); });
      is_used = __syncthreads_or(is_used || header.key >= kSharedKeys) != 0;
      if (!is_used && threadIdx.x == 0) pages[i]->sites &= ~site;
      rounded += is_used ? 1 : 0;
    }
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
  }

  bool is_last = false;
  if (threadIdx.x == 0) {
    if (rounded > 0) atomicAdd(&shadow->pages, rounded);
    fence();
    is_last = atomicInc(&shadow->finished_blocks, kRounderBlocks - 1) == kRounderBlocks - 1;
    if (is_last) report(*shadow, findings);
  }
  if (__syncthreads_or(is_last) == 0) return;
  forget_if_stale(*shadow);
  if (threadIdx.x == 0 && number != 0) shadow->supply->finished = number;
}
