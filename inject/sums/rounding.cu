// The kernels that start a shadow, and that round its sums into place after a twin.
#include "protocol.hpp"
#include "sums/shadow.hpp"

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
__device__ __forceinline__ bool round_page(u64 cells, u64 key) {
  using Bits = typename Format<T>::Bits;
  Header& header = header_of(cells);
  Bits* const words = at<Bits>(key) + threadIdx.x;
  u64* const highs = at<u64>(cells) + threadIdx.x;
  u64 high[kEach];
  u64 low[kEach];
  Bits old[kEach];
  Bits found[kEach];
  u32 used = 0;
  u32 left = 0;
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) high[k] = __ldcg(highs + k * kRounderThreads);
  const u64 lows = __ldcg(&header.low);
  const u64 rests = __ldcg(&header.rests);
  const bool is_global = key < kSharedKeys;
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    low[k] = lows == 0 ? kUnused : __ldcg(at<u64>(lows) + k * kRounderThreads + threadIdx.x);
    if (rests != 0 && (__ldcg(at<u64>(rests) + k * kRounderThreads + threadIdx.x) & Shadow::kFilled) != 0)
      left |= 1U << k;
    old[k] = is_global && high[k] != kUnused ? __ldcg(words + k * kRounderThreads) : 0;
    used |= high[k] != kUnused ? 1U << k : 0;
  }
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    found[k] = old[k];
    if (!is_global || (high[k] == kUnused && low[k] != kUnused)) left |= 1U << k;
    if (((used & ~left) >> k & 1) == 0) continue;
    PairSum sum{bit_cast<double>(high[k]), 0};
    if (low[k] != kUnused) sum.add(bit_cast<double>(low[k]));
    sum.add(widened(bit_cast<T>(old[k])));
    if (sum.decides<T>()) {
      found[k] = swap_if(words + k * kRounderThreads, old[k], bit_cast<Bits>(sum.round<T>()));
    } else {
      left |= 1U << k;
    }
  }
#pragma unroll
  for (u32 k = 0; k < kEach; ++k) {
    if (found[k] != old[k]) left |= 1U << k;
    if ((left >> k & 1) != 0) continue;
    if (high[k] != kUnused) highs[k * kRounderThreads] = kUnused;
    if (low[k] != kUnused) at<u64>(lows)[k * kRounderThreads + threadIdx.x] = kUnused;
  }
  if (threadIdx.x == 0) header.has_moved = 0;
  if (left != 0) round_slowly<T>(cells, header, left);
  return used != 0;
}

/// Of the entries that are this block's. Neighbouring pages go to different blocks. Gives the number of pages.
__device__ __forceinline__ u32 round_marked(Shadow& shadow, u32 site) {
  __shared__ u64 cells[kEntriesOfBlock];
  __shared__ u64 keys[kEntriesOfBlock];
  __shared__ u32 types[kEntriesOfBlock];
  __shared__ u32 entries[kEntriesOfBlock];
  __shared__ u32 count;
  const u32 entry = threadIdx.x * kRounderBlocks + blockIdx.x;
  Page page{};
  if (threadIdx.x < kEntriesOfBlock) page = shadow.table[entry];
  if (page.mark == site) shadow.table[entry].mark = 0;
  if (threadIdx.x == 0) count = 0;
  u32 rounded = 0;
  for (bool has_page = page.mark == site && page.tag != 0; const u32 pages = __syncthreads_count(has_page);) {
    if (has_page) {
      const u32 place = atomicAdd(&count, 1) - rounded;
      cells[place] = page.cells;
      keys[place] = key_of(page.tag, entry);
      entries[place] = entry;
      types[place] = type_in(page.tag);
    }
    const u64 next = has_page ? page.next : 0;
    __syncthreads();
    for (u32 i = 0; i < pages; ++i) {
      bool is_used = false;
      with_type(types[i], [&]<class T>(T) { is_used = round_page<T>(cells[i], keys[i]); });
      if (is_used) shadow.table[entries[i]].mark = site;
    }
    rounded += pages;
    has_page = next != 0;
    page = has_page ? *at<Page>(next) : Page{};
  }
  return rounded;
}

/// What the twin has left in the shadow.
struct Outcome {
  Findings findings;
  u64 used;
  bool has_grown;
};

__device__ void report(Shadow& shadow, Findings found, Findings* findings) {
  if (findings != nullptr && found.rounded_early != 0) findings->rounded_early = 1;
  if (findings != nullptr && found.added_plainly != 0) findings->added_plainly = 1;
  if (findings != nullptr && found.ran_out != 0) findings->ran_out = 1;
  shadow.rounded_early = shadow.added_plainly = 0;
}

/// A launch that has made pages is often followed by another, all of whose threads would wait while one fills each.
/// Gives the number of the first block that is not filled.
__device__ u64 fill_ahead(const Shadow& shadow, u64 used) {
  const u64 end = lesser(used + kRounderBlocks, greater(shadow.first.end, shadow.supplied));
  if (const u64 number = used + blockIdx.x; number >= shadow.filled && number < end) {
    u64* const cells = at<u64>(shadow.block_at(number));
    for (u32 slot = threadIdx.x; slot < kCells; slot += kRounderThreads) cells[slot] = kUnused;
  }
  return end;
}

/// Says whether the pages are to be forgotten: they take far more room than any one launch has needed.
__device__ bool settle(Shadow& shadow, const Outcome& outcome, u64 pages, u64 filled) {
  constexpr u64 kSpareBlocks = 4096;
  if (outcome.used > shadow.first.end) {
    shadow.supply->most_key = shadow.most_key;
    shadow.supply->least_key = ~shadow.least_key_inverted;
  }
  shadow.most_pages = greater(shadow.most_pages, pages);
  shadow.settled = outcome.used;
  shadow.filled = filled;
  return outcome.findings.ran_out != 0 || (outcome.used > kSpareBlocks && outcome.used > 8 * shadow.most_pages);
}

__device__ void forget_pages(Shadow& shadow) {
  for (u32 i = threadIdx.x; i < kEntries; i += kRounderThreads) shadow.table[i] = {};
  if (threadIdx.x == 0) shadow.used = shadow.settled = shadow.filled = shadow.spare = shadow.ran_out = 0;
  fence();
  __syncthreads();
}

}  // namespace

extern "C" __global__ void ordito_start_shadow(Shadow* shadow, Supply::Extent first, Supply* supply) {
  for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < offsetof(Shadow, first) / 8; i += gridDim.x * blockDim.x)
    reinterpret_cast<u64*>(shadow)[i] = 0;
  shadow->first = first;
  shadow->supply = supply;
}

/// Rounds the sums of a site's pages into place. `findings` may be null.
extern "C" __global__ void __launch_bounds__(kRounderThreads, 1024 / kRounderThreads)
    ordito_round_sums(Shadow* shadow, u32 site, Findings* findings, u64 number) {
  __shared__ Outcome outcome;
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  const bool reports = threadIdx.x == kRounderThreads - 1;
  if (reports) {
    outcome = {{shadow->rounded_early, shadow->added_plainly, shadow->ran_out},
               static_cast<u64>(shadow->used),
               shadow->used != shadow->settled};
    if (blockIdx.x == 0) report(*shadow, outcome.findings, findings);
  }
  const u32 rounded = round_marked(*shadow, site);

  // Finding the last block takes about as long as rounding a page.
  const bool has_changed = outcome.has_grown || outcome.findings.ran_out != 0;
  if (!has_changed && number == 0) return;
  const u64 filled = has_changed ? fill_ahead(*shadow, outcome.used) : 0;
  __syncthreads();
  bool is_last = false;
  bool is_stale = false;
  if (reports) {
    constexpr u64 kOneBlock = u64{1} << 32;
    fence();
    const u64 progress =
        shared_add(reinterpret_cast<i64*>(&shadow->progress), i64(kOneBlock + rounded)) + kOneBlock + rounded;
    is_last = progress / kOneBlock == kRounderBlocks;
    if (is_last) shadow->progress = 0;
    is_stale = is_last && has_changed && settle(*shadow, outcome, progress % kOneBlock, filled);
  }
  if (has_changed && __syncthreads_or(is_stale) != 0) forget_pages(*shadow);
  if (is_last && number != 0) shadow->supply->finished = number;
}
