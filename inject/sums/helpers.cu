// The functions that a twin calls for all that is rare. They are compiled only as far as PTX.
#include "sums/wide_word.hpp"

using namespace ordito::atomics;

/// Blocks of one multiprocessor take neighbouring slots, and so share pages.
static __device__ __forceinline__ u32 likely_slot() {
  u32 multiprocessor;
  asm("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  return 32 * multiprocessor;
}

extern "C" {

__device__ __noinline__ void ordito_add(Shadow* shadow, u64 to_key, u32 site, u64 key, u32 type, double x) {
  shadow->add(to_key, site, key, type, x);
}

__device__ __noinline__ void ordito_keep(Shadow* shadow, u64 to_key, u64 cell, double old, double x) {
  shadow->keep(to_key, cell, old, x);
}

__device__ __noinline__ void ordito_keep_of_low(Shadow* shadow, u64 to_key, u64 cell, double old, double x) {
  shadow->keep_of_low(to_key, cell, old, x);
}

__device__ __noinline__ u32 ordito_take_slot(Shadow* shadow) { return shadow->take_slot(likely_slot()); }

__device__ __noinline__ void ordito_add_wide(Shadow* shadow, Tenant* tenant, u32 room, u64* word, double x) {
  WideWord(word).add(*shadow, *tenant, room, likely_slot(), x);
}

__device__ __noinline__ float ordito_read_wide(u64* word) { return WideWord(word).value(); }

/// The first calls nothing, and so has no registers to save.
#define BEFORE_ACCESS(type, T)                                                                                 \
  __device__ __noinline__ u32 ordito_may_have_sums_##type(Shadow* shadow, u64 key, u32 bytes, u32 is_strong) { \
    __builtin_assume(__isGlobal(shadow));                                                                      \
    return shadow->may_have_sums(key, bytes, type, is_strong != 0) ? 1 : 0;                                    \
  }                                                                                                            \
  __device__ __noinline__ void ordito_before_access_##type(Shadow* shadow, u64 to_key, u64 key, u32 bytes) {   \
    shadow->before_access<T>(to_key, key, bytes, type);                                                        \
  }

BEFORE_ACCESS(0, Half)
BEFORE_ACCESS(1, Bfloat)
BEFORE_ACCESS(2, float)
BEFORE_ACCESS(3, double)
}
