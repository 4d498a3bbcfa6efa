// Arrays of any type on a GPU.
#pragma once

#include "backends/cuda/backend.cuh"
#include "primitives/sorted_sums.hpp"
#include "primitives/total.hpp"

namespace ordito::kernels::gpu {

/// The terms of a scatter of contiguous arrays. It has no branch, so the loads of a batch overlap.
template <class T, class Integer, bool kOneColumn>
struct ContiguousTerm {
  const T* values;
  const Integer* index;
  u32 groups;
  u32 columns;
  u64 reciprocal;  ///< 2^63 over the columns, rounded up.
  i32* fault;

  __device__ Terms<1> operator()(std::size_t i) const {
    const auto item = static_cast<u32>(i);
    const u32 row = kOneColumn ? item : static_cast<u32>(multiply_high(2 * item, reciprocal));
    const auto group = static_cast<std::make_unsigned_t<Integer>>(index[row]);
    const u32 slot = kOneColumn ? static_cast<u32>(group) : (static_cast<u32>(group) - row) * columns + item;
    return {{group < groups ? slot : kBadSlot}, {working(values[i])}};
  }
};

template <class T, class Integer, bool kOneColumn = false>
void scatter_contiguous(Backend& backend, const ArrayJob& job, i32* fault) {
  const auto columns = static_cast<u32>(job.values.columns);
  if constexpr (kSame<T, float> && !kOneColumn) {
    if (columns == 1) return scatter_contiguous<T, Integer, true>(backend, job, fault);
  }
  const ContiguousTerm<T, Integer, kOneColumn> terms{
      static_cast<const T*>(job.values.data), static_cast<const Integer*>(job.index->data),
      static_cast<u32>(job.out.rows),         columns,
      divide_up(u64{1} << 63, columns),       fault};
  backend.scatter_add<Mode::exact>(job.values.rows * columns, terms, job.out.rows * columns,
                                   static_cast<T*>(job.out.data));
}

/// The same in any layout, and after them the output's old values.
template <class T>
struct StridedTerm {
  Matrix<T> values;
  Index index;
  const T* old;
  u32 count;
  u32 columns;
  i32* fault;

  __device__ Terms<1> operator()(std::size_t item) const {
    const auto i = static_cast<u32>(item);
    if (i >= count) return {{i - count}, {working(old[i - count])}};
    const u32 row = columns == 1 ? i : i / columns;
    const u32 column = i - row * columns;
    const i64 group = index[row];
    const float value = working(values.at(row, column));
    return {{index.has(group) ? static_cast<u32>(group) * columns + column : kBadSlot}, {value}};
  }
};

/// For the types that a float holds.
template <class T>
void scatter_by_atomics(Backend& backend, const ArrayJob& job, i32* fault) {
  const bool is_plain = is_contiguous(job.values) && is_contiguous(*job.index) && !job.accumulate;
  if (is_plain && job.index->type == ORDITO_INT64) return scatter_contiguous<T, i64>(backend, job, fault);
  if constexpr (kSame<T, float>) {
    if (is_plain) return scatter_contiguous<T, i32>(backend, job, fault);
  }
  const auto count = static_cast<u32>(job.values.rows * job.values.columns);
  const auto slots = static_cast<std::size_t>(job.out.rows * job.out.columns);
  auto* const out = static_cast<T*>(job.out.data);
  const StridedTerm<T> terms{
      Matrix<T>(job.values), Index(*job.index, job.out.rows), out, count, static_cast<u32>(job.values.columns), fault};
  backend.scatter_add<Mode::exact>(count + (job.accumulate ? slots : 0), terms, slots, out);
}

/// A caller's scratch must be cleared for each call, which pays only if the sums have several terms each.
inline bool suits_atomics(const Backend& backend, const ArrayJob& job) {
  const std::size_t count = job.values.rows * job.values.columns;
  const std::size_t slots = job.out.rows * job.out.columns;
  return job.values.type != ORDITO_FLOAT64 && is_contiguous(job.out) && count + slots <= kMaxValues &&
         !backend.prefers_sorting(job.values.columns, slots) && (!backend.borrows_scratch() || count >= 2 * slots);
}

extern "C" __device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function,
                                        size_t size);

/// It is never cleared, since the context does not outlive its being set.
__device__ i32 fatal_fault;

inline i32* fatal_fault_flag() {
  void* address = nullptr;
  check(cudaGetSymbolAddress(&address, fatal_fault), "finding a flag");
  return static_cast<i32*>(address);
}

struct AssertNoFault {
  __device__ void operator()(std::size_t /*item*/) const {
    if (fatal_fault != 0) __assertfail("index out of bounds", "ordito", 0, "scatter", 1);
  }
};

inline void start(Backend& backend, const ArrayJob& job) {
  backend.enter();
  const auto count = static_cast<std::size_t>(job.values.rows * job.values.columns);
  const auto slots = static_cast<std::size_t>(job.out.rows * job.out.columns);
  if (!job.index) {
    if (job.values.type == ORDITO_FLOAT32 && is_contiguous(job.values) && !job.accumulate)
      return backend.sum<Mode::exact>(count, Stored<float>{static_cast<const float*>(job.values.data)},
                                      static_cast<float*>(job.out.data));
    return with_element_type(job.values.type, [&]<class T>(T) { sum_array<T>(backend, job); });
  }
  const bool by_atomics = suits_atomics(backend, job);
  const bool checks_first = job.validate && (slots == 0 || (by_atomics && job.accumulate));
  if (checks_first) check_index(backend, job);
  if (slots == 0) return;
  const bool checks_along = job.validate && !checks_first;
  i32* const fault = job.asserts ? fatal_fault_flag() : backend.fault_flag(checks_along);
  with_element_type(job.values.type, [&]<class T>(T) {
    if constexpr (!kSame<T, double>) {
      if (by_atomics) return scatter_by_atomics<T>(backend, job, fault);
    }
    scatter_rows<T>(backend, job, fault);
  });
  if (job.asserts) backend.for_each(1, AssertNoFault{});
  if (checks_along && backend.saw_fault()) check_index(backend, job);
}

}  // namespace ordito::kernels::gpu
