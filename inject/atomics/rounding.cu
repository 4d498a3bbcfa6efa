// The kernels of the library that launches twins.
#include "atomics/shadow.hpp"

using namespace ordito::atomics;

extern "C" __device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function,
                                        size_t size);

extern "C" __global__ void ordito_clear_pool(Shadow* shadow) {
  for (u64 i = u64{blockIdx.x} * blockDim.x + threadIdx.x; i < shadow->capacity; i += u64{gridDim.x} * blockDim.x)
    shadow->pool[i] = kUnused;
}

/// Rounds every sum into place, and leaves the shadow as it was before the twin. `report` may be null.
extern "C" __global__ void __launch_bounds__(kRounderThreads, 6)
    ordito_round_sums(Shadow* shadow, Report* report, bool measures) {
  if (shadow->is_full != 0) {
    // This fails the context, so that no later call can fetch a sum that lacks terms.
    if (blockIdx.x == 0 && threadIdx.x == 0)
      __assertfail("the exact adds ran out of shadow memory; give them more with ORDITO_SHADOW_MIB=N", "ordito", 0,
                   "atomics", 1);
    return;
  }
  constexpr u32 kParts = 8;
  const auto pages = static_cast<u32>(shadow->pages);
  for (u32 item = blockIdx.x; item < pages * kParts; item += gridDim.x) {
    const Page page = shadow->table[shadow->list[item / kParts]];
    const auto type = static_cast<u32>(page.key & 3);
    const u32 each = slots_of(type) / kParts;
    with_type(type, [&]<class T>(T) {
      for (u32 slot = threadIdx.x; slot < each; slot += kRounderThreads)
        Shadow::round<T>(page, item % kParts * each + slot);
    });
  }

  __syncthreads();
  const u32 last = gridDim.x - 1;
  if (__syncthreads_or(threadIdx.x == 0 && atomicInc(&shadow->finished_blocks, last) == last) == 0) return;
  for (u32 i = threadIdx.x; i < pages; i += kRounderThreads) shadow->table[shadow->list[i]] = {}, shadow->list[i] = 0;
  if (threadIdx.x != 0) return;
  if (report != nullptr && shadow->rounded_early != 0) report->rounded_early = 1;
  if (report != nullptr && measures) {
    report->most_pages = greater<u64>(report->most_pages, pages);
    report->most_words = greater<u64>(report->most_words, shadow->used);
  }
  shadow->used = shadow->pages = shadow->rounded_early = 0;
}
