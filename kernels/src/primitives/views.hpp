// Arrays of the C interface, as kernels read them.
#pragma once

#include <string>

#include "job.hpp"
#include "ordito/exact/detail/elements.hpp"

namespace ordito::kernels {

/// Neighbouring elements that are loaded at once.
template <class T, int kWidth>
struct alignas((kWidth & -kWidth) * sizeof(T)) Run {
  T element[kWidth];
};

template <class T>
constexpr int kWidest = 16 / sizeof(T);

template <class T>
struct Matrix {
  explicit Matrix(const ordito_array& array)
      : data(static_cast<T*>(array.data)), row_stride(array.row_stride), column_stride(array.column_stride) {}

  [[nodiscard]] ORDITO_HD T& at(std::size_t row, std::size_t column) const {
    return data[static_cast<i64>(row) * row_stride + static_cast<i64>(column) * column_stride];
  }

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth>& run_at(std::size_t row, std::size_t column) const {
    return *reinterpret_cast<Run<T, kWidth>*>(&at(row, column));
  }

  T* data;
  i64 row_stride;
  i64 column_stride;
};

/// Whether its rows are whole runs of the widest kind.
template <class T>
bool has_wide_runs(const ordito_array& array) {
  return array.column_stride == 1 && array.columns % kWidest<T> == 0 && array.row_stride % kWidest<T> == 0 &&
         reinterpret_cast<std::uintptr_t>(array.data) % 16 == 0;
}

inline bool is_contiguous(const ordito_array& array) {
  return (array.columns <= 1 || array.column_stride == 1) && (array.rows <= 1 || array.row_stride == array.columns);
}

struct Index {
  Index(const ordito_array& array, std::size_t group_count)
      : data(array.data), stride(array.row_stride), is_wide(array.type == ORDITO_INT64), groups(group_count) {}
  explicit Index(const Arrays& arrays) : Index(arrays.index.value_or(ordito_array{}), arrays.out.rows) {}

  [[nodiscard]] ORDITO_HD i64 operator[](std::size_t row) const {
    const i64 place = static_cast<i64>(row) * stride;
    return is_wide ? static_cast<const i64*>(data)[place] : static_cast<const i32*>(data)[place];
  }

  [[nodiscard]] ORDITO_HD bool has(i64 group) const { return static_cast<u64>(group) < groups; }

  const void* data;
  i64 stride;
  bool is_wide;
  std::size_t groups;
};

/// Calls `use` with a value of an ordito_type's element.
template <class Use>
void with_element_type(i32 type, const Use& use) {
  if (type == ORDITO_FLOAT16) use(Half{});
  if (type == ORDITO_BFLOAT16) use(Bfloat{});
  if (type == ORDITO_FLOAT32) use(0.0F);
  if (type == ORDITO_FLOAT64) use(0.0);
}

/// What a T is added in with the mode off, and what holds it exactly as a term.
template <class T>
using TermOf = decltype(working(T{}));

template <class F>
struct StoreEach {
  F f;
  decltype(std::declval<F>()(0))* out;

  ORDITO_HD void operator()(std::size_t i) const { out[i] = f(i); }
};

/// Writes ordinary sums into an output of any type and layout.
template <class T>
struct StoreSums {
  const TermOf<T>* sums;
  Matrix<T> out;
  std::size_t columns;
  bool accumulate;

  ORDITO_HD void operator()(std::size_t i) const {
    T& word = out.at(i / columns, i % columns);
    const TermOf<T> sum = accumulate ? sums[i] + working(word) : sums[i];
    word = PairSum{sum, 0}.template round<T>();
  }
};

/// Has `work` write contiguous sums, which reach the output directly if they suit it.
template <class T, class Backend, class Work>
void with_ordinary_output(Backend& backend, const Arrays& arrays, const Work& work) {
  const bool is_direct = kSame<T, TermOf<T>> && is_contiguous(arrays.out) && !arrays.accumulate;
  auto* sums =
      is_direct ? static_cast<TermOf<T>*>(arrays.out.data) : backend.template scratch<TermOf<T>>(arrays.slots());
  work(sums);
  if (is_direct) return;
  backend.for_each(arrays.slots(), StoreSums<T>{sums, Matrix<T>(arrays.out),
                                                static_cast<std::size_t>(arrays.out.columns), arrays.accumulate});
}

template <class Backend, class T>
T fetch(Backend& backend, const T* from) {
  T value{};
  backend.download(from, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

template <class Backend, class F, class Join>
auto reduce_to_host(Backend& backend, std::size_t count, F f, Join join) -> decltype(f(0)) {
  auto* result = backend.template scratch<decltype(f(0))>(1);
  backend.reduce(count, f, join, result);
  return fetch(backend, result);
}

/// The first row with a bad index, as ~row so that the largest is the first, and that index.
struct IndexCheck {
  struct Fault {
    u64 place;
    i64 group;
  };

  Index index;

  ORDITO_HD Fault operator()(std::size_t row) const { return {index.has(index[row]) ? 0 : ~u64{row}, index[row]}; }
  ORDITO_HD Fault operator()(const Fault& a, const Fault& b) const { return a.place < b.place ? b : a; }
};

/// Throws for the first bad index. It waits for the device.
template <class Backend>
void check_index(Backend& backend, const Arrays& arrays) {
  const IndexCheck check{Index(arrays)};
  const IndexCheck::Fault fault = reduce_to_host(backend, arrays.values.rows, check, check);
  if (fault.place == 0) return;
  throw BadIndex("index " + std::to_string(~fault.place) + " is " + std::to_string(fault.group) + ", but there are " +
                 std::to_string(arrays.out.rows) + " groups");
}

}  // namespace ordito::kernels
