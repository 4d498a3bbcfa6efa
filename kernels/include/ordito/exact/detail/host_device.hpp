// What differs between the host and a GPU. The headers of this folder are no interface of their own. Users' kernels
// include them, so they keep to C++17 and need no standard header under NVRTC.
#pragma once

#ifndef __CUDACC_RTC__
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#endif

#ifdef __CUDACC__
#define ORDITO_HD __host__ __device__ __forceinline__
#define ORDITO_HD_COLD __host__ __device__ __noinline__
#else
#define ORDITO_HD inline __attribute__((always_inline))
#define ORDITO_HD_COLD __attribute__((noinline))
#endif

// An array stays in a GPU's registers only if every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define ORDITO_PRAGMA(text) _Pragma(#text)
#define ORDITO_UNROLL _Pragma("unroll")
#define ORDITO_UNROLL_UP_TO(count) ORDITO_PRAGMA(unroll count)
#elif defined(__CUDACC__)
#define ORDITO_UNROLL
#define ORDITO_UNROLL_UP_TO(count)
#else
#define ORDITO_UNROLL _Pragma("GCC unroll 16")
#define ORDITO_UNROLL_UP_TO(count) ORDITO_UNROLL
#endif

namespace ordito::kernels {

using u8 = unsigned char;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;
static_assert(sizeof(i64) == 8);

template <class A, class B>
constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <bool kFirst, class First, class Second>
struct Choice {
  using Type = First;
};
template <class First, class Second>
struct Choice<false, First, Second> {
  using Type = Second;
};
template <bool kFirst, class First, class Second>
using Either = typename Choice<kFirst, First, Second>::Type;

template <class To, class From>
ORDITO_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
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

ORDITO_HD u64 divide_up(u64 count, u64 step) { return (count + step - 1) / step; }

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

/// Conversions that keep subnormals, on a GPU under --use_fast_math too.
ORDITO_HD double widened(float x) {
#ifdef __CUDA_ARCH__
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
#else
  return x;
#endif
}

ORDITO_HD float narrowed(double x) {
#ifdef __CUDA_ARCH__
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(x));
  return narrow;
#else
  return static_cast<float>(x);
#endif
}

/// x with +0 for -0. No compiler fuses a multiplication before it with an addition after it.
ORDITO_HD double settled(double x) {
#ifdef __CUDA_ARCH__
  return __dadd_rn(x, 0.0);
#else
  return x + 0.0;
#endif
}

/// Input that no thread writes. A GPU may then load it ahead of any store.
template <class T>
ORDITO_HD T read_only(const T* from) {
#ifdef __CUDA_ARCH__
  return __ldg(from);
#else
  return *from;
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

/// Takes what an atomic has returned, and tells the presets that the sum does not depend on it. It costs nothing.
ORDITO_HD i32 in_any_order(i32 old) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .b32 ordito_any_order; mov.b32 ordito_any_order, %1; mov.b32 %0, ordito_any_order; }"
      : "=r"(old)
      : "r"(old));
#endif
  return old;
}

ORDITO_HD double in_any_order(double old) {
#ifdef __CUDA_ARCH__
  asm("{ .reg .b64 ordito_any_order; mov.b64 ordito_any_order, %1; mov.b64 %0, ordito_any_order; }"
      : "=d"(old)
      : "d"(old));
#endif
  return old;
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

/// Sets a flag that any thread may set. It is a plain store on a GPU, where the word may be the host's.
template <class Integer>
ORDITO_HD void raise_flag(Integer* flag) {
#ifdef __CUDA_ARCH__
  *flag = 1;
#else
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

}  // namespace ordito::kernels
