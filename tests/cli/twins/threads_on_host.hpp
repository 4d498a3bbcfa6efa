// As much of CUDA as the generated kernels use, so that they and their judge can be tested without a GPU. Blocks run
// one after another, and their threads take turns at random. The variable FAULT names a way to get things wrong.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads)

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  [[nodiscard]] unsigned count() const { return x * y * z; }
  [[nodiscard]] dim3 at(unsigned k) const { return {k % x, k / x % y, k / x / y}; }
  unsigned x, y, z;
};

inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace host {

enum State { kRuns, kAtActiveMask, kInWarp, kAtBarrier, kEnded };

struct Thread {
  ucontext_t context;
  State state;
  unsigned mask;
  unsigned long long given, heard[32];
  char stack[1 << 15];
};

inline const std::string fault = std::getenv("FAULT") != nullptr ? std::getenv("FAULT") : "";
inline std::minstd_rand random;
inline Thread threads[1024];
inline unsigned current;
inline ucontext_t scheduler;
inline std::function<void()> body;

inline Thread& stop(State state, unsigned mask = 0, unsigned long long given = 0) {
  Thread& me = threads[current];
  me.state = state, me.mask = mask, me.given = given;
  swapcontext(&me.context, &scheduler);
  return me;
}

/// The lanes beside thread `k` that have the property.
template <class Property>
unsigned lanes(unsigned k, const Property& has) {
  unsigned found = 0;
  for (unsigned other = k / 32 * 32; other < std::min(k / 32 * 32 + 32, blockDim.count()); ++other)
    found |= static_cast<unsigned>(has(threads[other])) << other % 32;
  return found;
}

/// The threads whose wait is over, once none runs.
inline std::vector<unsigned> released() {
  std::vector<unsigned> going, at_barrier;
  unsigned yes = 0;
  for (unsigned k = 0; k < blockDim.count(); ++k) {
    Thread& me = threads[k];
    if (me.state == kAtBarrier) at_barrier.push_back(k), yes += me.given;
    if (me.state == kAtActiveMask) {
      me.heard[0] = lanes(k, [&](const Thread& t) { return t.state == kAtActiveMask && t.given == me.given; });
      going.push_back(k);
    }
    const auto is_late = [&](const Thread& t) {
      return t.state != kEnded && (t.state != kInWarp || t.mask != me.mask);
    };
    if (me.state != kInWarp || (lanes(k, is_late) & me.mask) != 0) continue;
    for (unsigned lane = 0; lane < 32; ++lane) {
      const Thread& other = threads[k / 32 * 32 + lane];
      me.heard[lane] = k / 32 * 32 + lane < blockDim.count() && other.state == kInWarp ? other.given : 0;
    }
    going.push_back(k);
  }
  for (const unsigned k : at_barrier) threads[k].heard[0] = yes;
  return going.empty() ? at_barrier : going;
}

inline void run_block() {
  std::vector<unsigned> running(blockDim.count());
  std::iota(running.begin(), running.end(), 0);
  for (const unsigned k : running) {
    getcontext(&threads[k].context);
    threads[k].context.uc_stack = {threads[k].stack, 0, sizeof threads[k].stack};
    makecontext(
        &threads[k].context, [] { body(), stop(kEnded); }, 0);
  }
  for (; !running.empty(); running = released()) {
    while (!running.empty()) {
      std::swap(running[random() % running.size()], running.back());
      threadIdx = blockDim.at(current = running.back());
      swapcontext(&scheduler, &threads[current].context);
      if (threads[current].state != kRuns) running.pop_back();
    }
  }
}

template <class T, class Change>
T atomic(T* word, const Change& change) {
  stop(kRuns);
  const T old = *word;
  *word = change(old);
  return old;
}

/// Locks are left whole, since a lost release would hang.
template <class T, class Change>
T arithmetic(T* word, const Change& change) {
  const T stale = *word;
  return atomic(word, [&](T old) { return change(fault == "lost" ? stale : old); });
}

}  // namespace host

#define ARITHMETIC(name, result)                                                  \
  template <class T>                                                              \
  T name(T* word, T a) {                                                          \
    return host::arithmetic(word, [&](T old) { return static_cast<T>(result); }); \
  }

ARITHMETIC(atomicAdd, old + a)
ARITHMETIC(atomicSub, old - a)
ARITHMETIC(atomicInc, old < a ? old + 1 : 0)
ARITHMETIC(atomicDec, old - 1 < a ? old - 1 : a)
ARITHMETIC(atomicMin, a < old ? a : old)
ARITHMETIC(atomicMax, a > old ? a : old)
ARITHMETIC(atomicAnd, old& a)
ARITHMETIC(atomicOr, old | a)
ARITHMETIC(atomicXor, old ^ a)

template <class T>
T atomicExch(T* word, T a) {
  return host::atomic(word, [&](T) { return a; });
}

template <class T>
T atomicCAS(T* word, T expected, T value) {
  const T found = host::atomic(word, [&](T old) { return old == expected ? value : old; });
  return host::fault == "swaps" ? expected : found;
}

inline void __threadfence() { host::stop(host::kRuns); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __syncthreads_count(unsigned yes) { return host::stop(host::kAtBarrier, 0, yes).heard[0]; }
inline void __syncthreads() { host::stop(host::fault == "barriers" ? host::kRuns : host::kAtBarrier); }
inline void __syncwarp() { host::stop(host::kInWarp, ~0U); }

[[gnu::noinline]] inline unsigned __activemask() {
  return host::stop(host::kAtActiveMask, 0, reinterpret_cast<std::size_t>(__builtin_return_address(0))).heard[0];
}

inline unsigned __match_any_sync(unsigned mask, unsigned value) {
  const auto& heard = host::stop(host::kInWarp, mask, value).heard;
  unsigned same = 0;
  for (unsigned lane = 0; lane < 32; ++lane) same |= static_cast<unsigned>(heard[lane] == value) << lane;
  return same & mask;
}

inline unsigned __ballot_sync(unsigned mask, unsigned yes) {
  const auto& heard = host::stop(host::kInWarp, mask, yes).heard;
  unsigned votes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) votes |= heard[lane] << lane;
  return host::fault == "votes" ? votes | 1U << 31 : votes;
}

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned lane) {
  return host::stop(host::kInWarp, mask, value).heard[lane];
}

enum cudaError_t { cudaSuccess, cudaErrorNotReady };
enum cudaMemcpyKind { cudaMemcpyDefault };

inline const char* cudaGetErrorString(cudaError_t) { return "not ready"; }
inline cudaError_t cudaStreamQuery(void*) { return cudaSuccess; }
inline cudaError_t cudaMalloc(void** memory, std::size_t size) { return *memory = std::malloc(size), cudaSuccess; }
inline cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }

inline cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size, cudaMemcpyKind) {
  return std::memcpy(to, from, size), cudaSuccess;
}

template <class Function>
cudaError_t cudaLaunchKernel(Function function, dim3 grid, dim3 block, void** arguments) {
  const auto at = [&](int k) { return *static_cast<void**>(arguments[k]); };
  host::body = [&] { function(static_cast<unsigned long long*>(at(0)), at(1), at(2), at(3), at(4), at(5)); };
  gridDim = grid, blockDim = block;
  std::vector<unsigned> blocks(grid.count());
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), host::random);
  if (host::fault == "twice") blocks.push_back(0);
  for (const unsigned k : blocks) blockIdx = grid.at(k), host::run_block();
  return cudaSuccess;
}
