// Arrays of any type on a GPU.
#pragma once

#include "arrays/rows.hpp"
#include "arrays/total.hpp"
#include "backends/cuda/backend.cuh"

namespace ordito::kernels::gpu {

/// The terms of a float32 scatter of contiguous arrays. It has no branch, so the loads of a batch overlap.
template <class Integer>
struct ContiguousTerm {
  const float* values;
  const Integer* index;
  u32 groups;
  u32 columns;
  u64 reciprocal;  ///< 2^63 over the columns, rounded up.
  i32* fault;

  __device__ Terms<1> operator()(std::size_t i) const {
    const auto row = static_cast<u32>(multiply_high(2 * static_cast<u32>(i), reciprocal));
    const auto group = static_cast<std::make_unsigned_t<Integer>>(index[row]);
    return {{group < groups ? (static_cast<u32>(group) - row) * columns + static_cast<u32>(i) : kBadSlot}, {values[i]}};
  }
};

template <class Integer>
void scatter_contiguous(Backend& backend, const ArrayJob& job, i32* fault) {
  const auto columns = static_cast<u32>(job.values.columns);
  const ContiguousTerm<Integer> terms{static_cast<const float*>(job.values.data),
                                      static_cast<const Integer*>(job.index->data),
                                      static_cast<u32>(job.out.rows),
                                      columns,
                                      divide_up(u64{1} << 63, columns),
                                      fault};
  backend.scatter_add<Mode::exact>(job.values.rows * columns, terms, job.out.rows * columns,
                                   static_cast<float*>(job.out.data));
}

/// The same in any layout, and after them the output's old values.
struct StridedTerm {
  Matrix<float> values;
  Index index;
  const float* old;
  u32 count;
  u32 columns;
  i32* fault;

  __device__ Terms<1> operator()(std::size_t item) const {
    const auto i = static_cast<u32>(item);
    if (i >= count) return {{i - count}, {old[i - count]}};
    const u32 row = columns == 1 ? i : i / columns;
    const u32 column = i - row * columns;
    const i64 group = index[row];
    const float value = values.at(row, column);
    return {{index.has(group) ? static_cast<u32>(group) * columns + column : kBadSlot}, {value}};
  }
};

/// Sorting pays for rows this wide, unless their sums fit in shared memory.
inline bool suits_atomics(const Backend& backend, const ArrayJob& job) {
  constexpr i64 kWideRow = 8;
  const std::size_t slots = job.out.rows * job.out.columns;
  return job.values.type == ORDITO_FLOAT32 && is_contiguous(job.out) &&
         job.values.rows * job.values.columns + slots <= kMaxValues &&
         (job.values.columns < kWideRow || backend.fits_shared_memory(slots));
}

inline void start(Backend& backend, const ArrayJob& job) {
  backend.enter();
  const auto count = static_cast<std::size_t>(job.values.rows * job.values.columns);
  const auto slots = static_cast<std::size_t>(job.out.rows * job.out.columns);
  auto* const floats = static_cast<float*>(job.out.data);
  if (!job.index) {
    if (job.values.type == ORDITO_FLOAT32 && is_contiguous(job.values) && !job.accumulate)
      return backend.sum<Mode::exact>(count, Stored{static_cast<const float*>(job.values.data)}, floats);
    return with_element_type(job.values, [&]<class T>(T) { sum_array<T>(backend, job); });
  }
  const bool by_atomics = suits_atomics(backend, job);
  const bool checks_first = job.validate && (slots == 0 || (by_atomics && job.accumulate));
  if (checks_first) check_index(backend, job);
  if (slots == 0) return;
  const bool checks_along = job.validate && !checks_first;
  i32* const fault = backend.fault_flag(checks_along);
  if (by_atomics && is_contiguous(job.values) && is_contiguous(*job.index) && !job.accumulate) {
    (job.index->type == ORDITO_INT64 ? scatter_contiguous<i64> : scatter_contiguous<i32>)(backend, job, fault);
  } else if (by_atomics) {
    const StridedTerm terms{Matrix<float>(job.values), Index(*job.index, job.out.rows),      floats,
                            static_cast<u32>(count),   static_cast<u32>(job.values.columns), fault};
    backend.scatter_add<Mode::exact>(count + (job.accumulate ? slots : 0), terms, slots, floats);
  } else {
    with_element_type(job.values, [&]<class T>(T) { scatter_rows<T>(backend, job, fault); });
  }
  if (checks_along && backend.saw_fault()) check_index(backend, job);
}

}  // namespace ordito::kernels::gpu
