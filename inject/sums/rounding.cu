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

/// What the twin has left in the shadow. It is read early, since the last block's loads would delay the whole stream.
struct Outcome {
  Findings findings;
  u64 used;
  u64 most_pages;

  /// Pages of earlier launches are forgotten once they take far more room than any one launch has needed.
  __device__ bool is_stale() const {
    constexpr u64 kSpareBlocks = 4096;
    return findings.ran_out != 0 || (used > kSpareBlocks && used > 8 * most_pages);
  }
};

__device__ void report(Shadow& shadow, const Outcome& outcome, Findings* findings) {
  if (findings != nullptr && outcome.findings.rounded_early != 0) findings->rounded_early = 1;
  if (findings != nullptr && outcome.findings.added_plainly != 0) findings->added_plainly = 1;
  if (findings != nullptr && outcome.findings.ran_out != 0) findings->ran_out = 1;
  if (outcome.used > shadow.first.end) {
    shadow.supply->most_key = shadow.most_key;
    shadow.supply->least_key = ~shadow.least_key_inverted;
  }
  shadow.most_pages = outcome.most_pages;
  shadow.progress = shadow.rounded_early = shadow.added_plainly = 0;
}

__device__ void forget_pages(Shadow& shadow) {
  for (u32 i = threadIdx.x; i < kEntries; i += kRounderThreads) shadow.table[i] = {};
  if (threadIdx.x == 0) shadow.used = shadow.spare = shadow.ran_out = 0;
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

/// Rounds the sums of a site's pages into place. A page without any is no longer the site's. `findings` may be null.
extern "C" __global__ void __launch_bounds__(kRounderThreads, 2)
    ordito_round_sums(Shadow* shadow, u32 site, Findings* findings, u64 number) {
  __shared__ Page* pages[kEntriesOfBlock];
  __shared__ u64 cells[kEntriesOfBlock];
  __shared__ u32 types[kEntriesOfBlock];
  __shared__ u32 count;
  __shared__ Outcome outcome;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  const bool reports = threadIdx.x == kRounderThreads - 1;
  if (reports) {
    outcome = {{shadow->rounded_early, shadow->added_plainly, shadow->ran_out},
               static_cast<u64>(shadow->used),
               shadow->most_pages};
  }
  // Neighbouring pages go to different blocks.
  Page* next = threadIdx.x < kEntriesOfBlock ? &shadow->table[threadIdx.x * kRounderBlocks + blockIdx.x] : nullptr;
  u32 rounded = 0;
  for (bool has_more = true; has_more;) {
    if (next != nullptr) {
      const Page page = *next;
      if ((page.sites & site) != 0) {
        const u32 place = atomicAdd(&count, 1);
        pages[place] = next;
        cells[place] = page.cells;
        types[place] = type_in(page.tag);
      }
      next = at<Page>(page.next);
    }
    has_more = __syncthreads_or(next != nullptr) != 0;
    for (u32 i = 0; i < count; ++i) {
      const Header& header = header_of(cells[i]);
      bool is_used = false;
      with_type(types[i], [&]<class T>(T) { is_used = round_page<T>(cells[i], header); });
      is_used = __syncthreads_or(is_used || header.key >= kSharedKeys) != 0;
      if (!is_used && threadIdx.x == 0) pages[i]->sites &= ~site;
      rounded += is_used ? 1 : 0;
    }
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
  }

  bool is_last = false;
  if (reports) {
    constexpr u64 kOneBlock = u64{1} << 32;
    fence();
    const u64 progress =
        shared_add(reinterpret_cast<i64*>(&shadow->progress), i64(kOneBlock + rounded)) + kOneBlock + rounded;
    is_last = progress / kOneBlock == kRounderBlocks;
    outcome.most_pages = greater(outcome.most_pages, progress % kOneBlock);
    if (is_last) report(*shadow, outcome, findings);
  }
  if (__syncthreads_or(is_last && outcome.is_stale()) != 0) forget_pages(*shadow);
  if (is_last && number != 0) shadow->supply->finished = number;
}
