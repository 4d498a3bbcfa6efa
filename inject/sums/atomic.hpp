// Atomic operations and locks that mean the same on a GPU and on the host's threads.
#pragma once

#ifndef __CUDA_ARCH__
#include <chrono>
#include <thread>
#endif

#include "basics.hpp"

namespace ordito::atomics {

using namespace kernels;
using inject::at;

template <class T>
ORDITO_HD T load_volatile(const T* cell) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile T*>(cell);
#else
  return __atomic_load_n(cell, __ATOMIC_SEQ_CST);
#endif
}

/// As new as a plain load: it has what the threads of the block did before a barrier.
template <class T>
ORDITO_HD T load_cached(const T* cell) {
#ifdef __CUDA_ARCH__
  return __ldca(cell);
#else
  return load_volatile(cell);
#endif
}

template <class T>
ORDITO_HD T load_acquire(const T* cell) {
#ifdef __CUDA_ARCH__
  T value;
  if constexpr (sizeof(T) == 4) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(cell) : "memory");
  if constexpr (sizeof(T) == 8) asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(value) : "l"(cell) : "memory");
  return value;
#else
  return load_volatile(cell);
#endif
}

template <class T>
ORDITO_HD void store_volatile(T* cell, T value) {
#ifdef __CUDA_ARCH__
  *static_cast<volatile T*>(cell) = value;
#else
  __atomic_store_n(cell, value, __ATOMIC_SEQ_CST);
#endif
}

/// Returns what it held.
template <class Bits>
ORDITO_HD Bits swap_if(Bits* cell, Bits expected, Bits wanted) {
#ifdef __CUDA_ARCH__
  using Native = Either<sizeof(Bits) == 8, unsigned long long, Bits>;
  return atomicCAS(reinterpret_cast<Native*>(cell), Native{expected}, Native{wanted});
#else
  __atomic_compare_exchange_n(cell, &expected, wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
#endif
}

ORDITO_HD u64 exchange(u64* cell, u64 value) {
#ifdef __CUDA_ARCH__
  return atomicExch(reinterpret_cast<unsigned long long*>(cell), value);
#else
  return __atomic_exchange_n(cell, value, __ATOMIC_SEQ_CST);
#endif
}

/// Replaces a value with `change(value)` at one stroke, and returns the old one.
template <class T, class Change>
ORDITO_HD T update(T* word, const Change& change) {
  using Bits = typename Format<Either<kSame<T, u64>, double, T>>::Bits;
  auto* const cell = reinterpret_cast<Bits*>(word);
  for (Bits seen = load_volatile(cell);;) {
    const Bits found = swap_if(cell, seen, bit_cast<Bits>(change(bit_cast<T>(seen))));
    if (found == seen) return bit_cast<T>(seen);
    seen = found;
  }
}

ORDITO_HD void raise_atomically(u64* cell, u64 least) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(cell), least);
#else
  update(cell, [least](u64 old) { return greater(old, least); });
#endif
}

ORDITO_HD double add_atomically(u64 cell, double x) {
#ifdef __CUDA_ARCH__
  double old;
  asm volatile("atom.global.add.f64 %0, [%1], %2;" : "=d"(old) : "l"(cell), "d"(x) : "memory");
  return old;
#else
  return update(at<double>(cell), [x](double old) { return old + x; });
#endif
}

/// On a GPU it also drops what the multiprocessor has cached.
ORDITO_HD void fence() {
#ifdef __CUDA_ARCH__
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

ORDITO_HD void fence_system() {
#ifdef __CUDA_ARCH__
  __threadfence_system();
#else
  fence();
#endif
}

/// Stores it after all that this thread has written.
template <class T>
ORDITO_HD void publish(T* cell, T value) {
  fence();
  store_volatile(cell, value);
}

ORDITO_HD bool try_lock(u32& lock) {
  if (swap_if(&lock, 0U, 1U) != 0) return false;
  fence();
  return true;
}

ORDITO_HD void unlock(u32& lock) { publish(&lock, 0U); }

ORDITO_HD void pause(u32 nanoseconds) {
#ifdef __CUDA_ARCH__
  __nanosleep(nanoseconds);
#else
  std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
#endif
}

ORDITO_HD u64 nanoseconds() {
#ifdef __CUDA_ARCH__
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
#else
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
}

}  // namespace ordito::atomics
