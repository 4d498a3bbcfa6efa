// Group sums of an array's rows. Every caller's type, layout and mode find their kernel here: each term goes to its
// sum's slot, or the rows are sorted by group.
#pragma once

#include "primitives/group_sums.hpp"
#include "primitives/sorted_sums.hpp"

namespace ordito::kernels {

/// The terms of contiguous arrays. It has no branch, so the loads of a batch overlap.
template <class T, class Integer, bool kOneColumn>
struct ContiguousTerm {
  const T* values;
  const Integer* index;
  u32 groups;
  u32 columns;
  u64 reciprocal;  ///< 2^63 over the columns, rounded up.
  i32* fault;

  ORDITO_HD Terms<1, TermOf<T>> operator()(std::size_t i) const {
    const auto item = static_cast<u32>(i);
    const u32 row = kOneColumn ? item : static_cast<u32>(multiply_high(2 * u64{item}, reciprocal));
    const auto group = static_cast<std::make_unsigned_t<Integer>>(index[row]);
    const u32 slot = kOneColumn ? static_cast<u32>(group) : (static_cast<u32>(group) - row) * columns + item;
    return {{group < groups ? slot : kBadSlot}, {working(values[i])}};
  }
};

/// The same in any layout, and after them the output's old values.
template <class T>
struct StridedTerm {
  Matrix<T> values;
  Index index;
  const T* old;
  u32 count;
  u32 columns;
  i32* fault;

  ORDITO_HD Terms<1, TermOf<T>> operator()(std::size_t item) const {
    const auto i = static_cast<u32>(item);
    if (i >= count) return {{i - count}, {working(old[i - count])}};
    const u32 row = columns == 1 ? i : i / columns;
    const u32 column = i - row * columns;
    const i64 group = index[row];
    const TermOf<T> value = working(values.at(row, column));
    return {{index.has(group) ? static_cast<u32>(group) * columns + column : kBadSlot}, {value}};
  }
};

template <class T, class Integer, bool kOneColumn>
ContiguousTerm<T, Integer, kOneColumn> contiguous_terms(const Arrays& arrays, i32* fault) {
  const auto columns = static_cast<u32>(arrays.values.columns);
  return {static_cast<const T*>(arrays.values.data), static_cast<const Integer*>(Index(arrays).data),
          static_cast<u32>(arrays.out.rows),         columns,
          divide_up(u64{1} << 63, columns),          fault};
}

/// Each form is a kernel to compile, so the 16-bit types have one only for PyTorch's own index.
template <Mode kMode, class T, class Backend, class Out>
void scatter_by_slots(Backend& backend, const Arrays& arrays, bool with_old, Out* out, i32* fault) {
  const auto add = [&](const auto& terms) {
    backend.template scatter_add<kMode>(arrays.count() + (with_old ? arrays.slots() : 0), terms, arrays.slots(), out);
  };
  const Index index(arrays);
  const bool is_plain = is_contiguous(arrays.values) && index.stride == 1 && !with_old;
  if constexpr (sizeof(T) > 2) {
    const bool is_column = is_plain && arrays.values.columns == 1;
    if (is_column && index.is_wide) return add(contiguous_terms<T, i64, true>(arrays, fault));
    if (is_column) return add(contiguous_terms<T, i32, true>(arrays, fault));
    if (is_plain && !index.is_wide) return add(contiguous_terms<T, i32, false>(arrays, fault));
  }
  if (is_plain && index.is_wide) return add(contiguous_terms<T, i64, false>(arrays, fault));
  add(StridedTerm<T>{Matrix<T>(arrays.values), index, static_cast<const T*>(arrays.out.data),
                     static_cast<u32>(arrays.count()), static_cast<u32>(arrays.values.columns), fault});
}

/// If so, a bad index leaves the output as it was.
template <class Backend>
bool sorts(const Backend& backend, const Arrays& arrays, Mode mode) {
  if (mode == Mode::ordinary) return false;
  return (arrays.values.type == ORDITO_FLOAT64 && !Backend::kAddsAnyType) || !is_contiguous(arrays.out) ||
         arrays.count() + arrays.slots() > kMaxValues ||
         backend.prefers_sorting(arrays.count(), arrays.values.columns, arrays.slots());
}

/// Sets `*fault` for a bad index. The output must not be empty.
template <Mode kMode, class T, class Backend>
void scatter_array(Backend& backend, const Arrays& arrays, i32* fault) {
  if constexpr (kMode == Mode::ordinary) {
    with_ordinary_output<T>(backend, arrays,
                            [&](TermOf<T>* sums) { scatter_by_slots<kMode, T>(backend, arrays, false, sums, fault); });
  } else if (sorts(backend, arrays, kMode)) {
    scatter_by_sorting<T>(backend, arrays, fault);
  } else if constexpr (!kSame<T, double> || Backend::kAddsAnyType) {
    scatter_by_slots<kMode, T>(backend, arrays, arrays.accumulate, static_cast<T*>(arrays.out.data), fault);
  }
}

}  // namespace ordito::kernels
