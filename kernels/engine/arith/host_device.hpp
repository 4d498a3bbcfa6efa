// The only place where shared arithmetic asks whether it is compiled for the host or for a GPU.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define ORDITO_HD __host__ __device__ __forceinline__
#define ORDITO_HD_COLD __host__ __device__ __noinline__
#else
#define ORDITO_HD inline __attribute__((always_inline))
#define ORDITO_HD_COLD __attribute__((noinline))
#endif

// An array stays in a GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define ORDITO_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define ORDITO_UNROLL
#else
#define ORDITO_UNROLL _Pragma("GCC unroll 16")
#endif

namespace ordito::kernels {

using i32 = std::int32_t;
using i64 = std::int64_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

template <class To, class From>
ORDITO_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
ORDITO_HD T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
ORDITO_HD T greater(T a, T b) {
  return a < b ? b : a;
}

ORDITO_HD std::size_t divide_up(std::size_t count, std::size_t step) { return (count + step - 1) / step; }

ORDITO_HD int bit_length(u64 x) {
#ifdef __CUDA_ARCH__
  return 64 - __clzll(static_cast<long long>(x));
#else
  return x == 0 ? 0 : 64 - __builtin_clzll(x);
#endif
}

/// The upper 64 bits of the product.
ORDITO_HD u64 multiply_high(u64 a, u64 b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  return static_cast<u64>((static_cast<__uint128_t>(a) * b) >> 64);
#endif
}

/// a * b + c in one rounding or in two, whichever is faster. Only for estimates whose error bound covers both.
ORDITO_HD double multiply_add(double a, double b, double c) {
#ifdef __CUDA_ARCH__
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// CUDA has a function for this. Host code writes it out, with two roundings.
ORDITO_HD float reciprocal_sqrt(float x) {
#ifdef __CUDA_ARCH__
  return rsqrtf(x);
#else
  return 1 / sqrtf(x);
#endif
}

/// Adds to `*cell` and returns what it held; integers wrap. Atomic on a GPU. On the host a cell has one owner.
ORDITO_HD double fetch_add(double* cell, double x) {
#ifdef __CUDA_ARCH__
  return atomicAdd(cell, x);
#else
  const double old = *cell;
  *cell = old + x;
  return old;
#endif
}

ORDITO_HD i32 fetch_add(i32* cell, i32 x) {
#ifdef __CUDA_ARCH__
  return atomicAdd(cell, x);
#else
  const i32 old = *cell;
  *cell = static_cast<i32>(static_cast<u32>(old) + static_cast<u32>(x));
  return old;
#endif
}

ORDITO_HD i64 fetch_add(i64* cell, i64 x) {
#ifdef __CUDA_ARCH__
  return static_cast<i64>(atomicAdd(reinterpret_cast<unsigned long long*>(cell), static_cast<unsigned long long>(x)));
#else
  const i64 old = *cell;
  *cell = old + x;
  return old;
#endif
}

ORDITO_HD void set_bits(i32* cell, i32 bits) {
#ifdef __CUDA_ARCH__
  atomicOr(cell, bits);
#else
  *cell |= bits;
#endif
}

/// As `fetch_add` and `set_bits`, but atomic on the host too.
template <class Integer>
ORDITO_HD Integer shared_add(Integer* cell, Integer x) {
#ifdef __CUDA_ARCH__
  return fetch_add(cell, x);
#else
  return __atomic_fetch_add(cell, x, __ATOMIC_RELAXED);
#endif
}

ORDITO_HD void shared_or(i32* cell, i32 bits) {
#ifdef __CUDA_ARCH__
  atomicOr(cell, bits);
#else
  __atomic_fetch_or(cell, bits, __ATOMIC_RELAXED);
#endif
}

}  // namespace ordito::kernels
