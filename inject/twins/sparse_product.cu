// A sparse product with ordinary atomic adds. It is compiled only as far as PTX, and gets twins like any other kernel.
#include "twins/sparse_product.hpp"

namespace {

using ordito::atomics::SparseProduct;
using std::int64_t;

template <class T, int kParts>
struct Number {
  T re = 0;
  T im = 0;

  static __device__ Number at(const void* array, int64_t i) {
    const T* parts = static_cast<const T*>(array) + kParts * i;
    return {__ldg(parts), kParts == 2 ? __ldg(parts + 1) : 0};
  }

  static __device__ Number of(const SparseProduct::Factor& factor) {
    return factor.on_device != nullptr ? at(factor.on_device, 0) : Number{T(factor.parts[0]), T(factor.parts[1])};
  }

  __device__ Number operator*(Number b) const {
    return kParts == 2 ? Number{re * b.re - im * b.im, re * b.im + im * b.re} : Number{re * b.re};
  }
};

__device__ int64_t index_at(const SparseProduct& p, const void* array, bool is_wide, int64_t i) {
  return (is_wide ? __ldg(static_cast<const long long*>(array) + i) : __ldg(static_cast<const int*>(array) + i)) -
         p.base;
}

/// It is `line` or a later one, and most often near.
__device__ int64_t line_of(const SparseProduct& p, int64_t entry, int64_t line, int64_t step) {
  const auto at = [&](int64_t i) { return index_at(p, p.lines, p.are_lines_wide, i); };
  if (!p.is_compressed) return at(entry);
  for (; line + step < p.line_count && at(line + step) <= entry; step *= 2) line += step;
  while ((step /= 2) > 0) line += line + step < p.line_count && at(line + step) <= entry ? step : 0;
  return line;
}

template <class T, int kParts>
__device__ void scale(const SparseProduct& p) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= p.y_size) return;
  T* const y = static_cast<T*>(p.y) + kParts * i;
  auto scaled = Number<T, kParts>::of(p.beta);
  if (scaled.re != 0 || scaled.im != 0) scaled = scaled * Number<T, kParts>{y[0], y[kParts - 1]};
  y[0] = scaled.re;
  if (kParts == 2) y[1] = scaled.im;
}

template <class T, int kParts>
__device__ void multiply(const SparseProduct& p) {
  using Value = Number<T, kParts>;
  int64_t entry = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * SparseProduct::kEntriesOfThread;
  const int64_t end = min(entry + SparseProduct::kEntriesOfThread, p.entries);
  if (entry >= end) return;
  const Value alpha = Value::of(p.alpha);
  int64_t line = line_of(p, entry, 0, int64_t{1} << (64 - __clzll(p.line_count)));
  while (entry < end) {
    Value sum;
    int64_t to = 0;
    int64_t from = 0;
    do {
      const int64_t index = index_at(p, p.indices, p.are_indices_wide, entry);
      to = p.gathers ? line : index;
      from = p.gathers ? index : line;
      Value a = Value::at(p.values, entry);
      a = Value{a.re, p.conjugates ? -a.im : a.im} * Value::at(p.x, from);
      sum = {sum.re + a.re, sum.im + a.im};
      if (++entry < end) line = line_of(p, entry, line, 1);
    } while (entry < end && p.gathers && line == to);
    sum = alpha * sum;
    atomicAdd(static_cast<T*>(p.y) + kParts * to, sum.re);
    if (kParts == 2) atomicAdd(static_cast<T*>(p.y) + kParts * to + 1, sum.im);
  }
}

}  // namespace

/// By the numbers of cudaDataType.
#define KERNELS(type, T, parts)                                                                  \
  extern "C" __global__ void ordito_sparse_scale_##type(SparseProduct p) { scale<T, parts>(p); } \
  extern "C" __global__ void ordito_sparse_product_##type(SparseProduct p) { multiply<T, parts>(p); }

KERNELS(0, float, 1)
KERNELS(1, double, 1)
KERNELS(4, float, 2)
KERNELS(5, double, 2)
