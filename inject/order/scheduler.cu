// The scheduler on the GPU, as the functions that a twin calls. They are compiled only as far as PTX.
#include "order/scheduler.hpp"

using namespace ordito::order;
using ordito::inject::at;

extern "C" {
__shared__ Block ordito_rounds;
}

namespace {

#define INLINE static __device__ __forceinline__

struct Gpu {
  INLINE u32 thread() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
  INLINE u32 threads() { return blockDim.x * blockDim.y * blockDim.z; }
  INLINE u32 block() { return blockIdx.x; }
  INLINE u32 blocks() { return gridDim.x; }
  INLINE u32 traits() {
    u32 constant;
    asm("mov.u32 %0, " ORDITO_TRAITS ";" : "=r"(constant));
    return constant;
  }
  INLINE Block& shared() { return ordito_rounds; }
  INLINE bool is_shared(u64 address) { return __isShared(at<void>(address)) != 0; }
  INLINE u64 address_of(u64* word) { return reinterpret_cast<u64>(word); }
  INLINE u32 lowest(u32 bits) { return __ffs(bits) - 1; }
  INLINE u32 highest(u32 bits) { return 31 - __clz(bits); }
  INLINE u32 population(u32 bits) { return __popc(bits); }

  INLINE void sync(u32 lanes) { __syncwarp(lanes); }
  INLINE u32 ballot(u32 lanes, bool holds) { return __ballot_sync(lanes, holds); }
  template <class T>
  INLINE u32 match(u32 lanes, T value) {
    return __match_any_sync(lanes, value);
  }
  template <class T>
  INLINE T shuffle(u32 lanes, T value, u32 lane) {
    return __shfl_sync(lanes, value, lane);
  }
  /// A barrier that all the threads reach by one instruction. Unlike a collective, it makes one of lanes that have come
  /// by different paths, after which each collective is several times faster.
  INLINE u32 count(bool holds) { return __syncthreads_count(holds); }
  /// One that other warps may reach by another instruction.
  INLINE u32 count_apart(bool holds) {
    u32 sum;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.popc.u32 %0, 0, p; }"
                 : "=r"(sum)
                 : "r"(u32(holds))
                 : "memory");
    return sum;
  }

  INLINE void shared_or(u32* word, u32 bits) { atomicOr_block(word, bits); }
  INLINE void shared_clear(u32* word, u32 bits) {
    asm volatile("red.release.cta.and.b32 [%0], %1;" ::"l"(word), "r"(~bits) : "memory");
  }
  INLINE u32 shared_acquire(const u32* word) {
    u32 value;
    asm volatile("ld.acquire.cta.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
  }

  /// Past the multiprocessor's cache.
  template <class T>
  INLINE T load(const T* place) {
    T value;
    if constexpr (sizeof(T) == 8) {
      asm volatile("ld.global.cg.u64 %0, [%1];" : "=l"(value) : "l"(place) : "memory");
    } else {
      asm volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];"
                   : "=l"(value.first), "=l"(value.second)
                   : "l"(place)
                   : "memory");
    }
    return value;
  }
  template <class T>
  INLINE void store(T* place, T value) {
    __builtin_assume(__isGlobal(place));
    *place = value;
  }
  INLINE u64 acquire(const u64* word) {
    u64 value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
  }
  INLINE void publish(u64* word, u64 value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  }
  INLINE void tell_host(u64* word, u64 value) {
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  }

#define ATOMIC(name, instruction)                                                    \
  INLINE u64 name(u64* word, u64 value) {                                            \
    asm volatile(instruction " %0, [%1], %0;" : "+l"(value) : "l"(word) : "memory"); \
    return value;                                                                    \
  }
#define REDUCTION(name, instruction) \
  INLINE void name(u64* word, u64 value) { asm volatile(instruction " [%0], %1;" ::"l"(word), "l"(value) : "memory"); }

  ATOMIC(add_in_order, "atom.acq_rel.gpu.global.add.u64")
  ATOMIC(exchange, "atom.global.exch.b64")
  REDUCTION(add_unseen, "red.global.add.u64")
  REDUCTION(or_unseen, "red.global.or.b64")
  REDUCTION(and_unseen, "red.global.and.b64")
  REDUCTION(raise, "red.global.max.u64")

  /// Another kernel may be at the word, so this is one real atomic. Gives the old value.
  INLINE u64 perform(Key key, Run run) {
    using ordito::kernels::bit_cast;
    using Wide = unsigned long long;
    const u64 word = key.address();
    if (key.is(kAdd)) return key.is_wide() ? atomicAdd(at<Wide>(word), run.value) : atomicAdd(at<u32>(word), run.value);
    if (key.is(kExchange) && (key.is_wide() || key.has_size(2)))
      return key.is_wide() ? atomicExch(at<Wide>(word), run.value) : atomicExch(at<u32>(word), run.value);
    if (key.is(kFloatSum, kFloatAdd)) {
      if (key.is_wide()) return bit_cast<u64>(atomicAdd(at<double>(word), bit_cast<double>(run.value)));
      return bit_cast<u32>(atomicAdd(at<float>(word), bit_cast<float>(static_cast<u32>(run.value))));
    }
    u64 old = key.is(kCompareAndSwap) ? run.value
              : key.has_size(3)       ? *at<volatile u64>(word)
              : key.has_size(2)       ? *at<volatile u32>(word)
              : key.has_size(1)       ? *at<volatile unsigned short>(word)
                                      : *at<volatile unsigned char>(word);
    while (!key.is(kLoad)) {
      const u64 next = applied(key, old, run);
      const u64 found = key.has_size(3)   ? atomicCAS(at<Wide>(word), old, next)
                        : key.has_size(2) ? atomicCAS(at<u32>(word), old, next)
                                          : atomicCAS(at<unsigned short>(word), old, next);
      if (found == old || key.is(kCompareAndSwap)) return found;
      old = found;
    }
    return old;
  }
};

}  // namespace

extern "C" __device__ u32 ordito_begin(Work* work, u32 blocks, u64* finished, u64 number) {
  return Scheduler<Gpu>().begin(work, blocks, finished, number);
}

extern "C" __device__ __noinline__ Reply ordito_stop(u32 call, u64 address, u64 a, u64 b) {
  return Scheduler<Gpu>().stop(call, address, a, b);
}
