// The sum of a whole array. Every caller's type, layout and mode find their kernel here.
#pragma once

#include "primitives/total.hpp"

namespace ordito::kernels {

/// The elements of any layout, and after them the output's old value.
template <class T>
struct AnyElement {
  Matrix<T> values;
  std::size_t columns;
  std::size_t count;
  const T* old;

  AnyElement(const ordito_array& array, const void* out)
      : values(array), columns(array.columns), count(array.rows * array.columns), old(static_cast<const T*>(out)) {
    if (array.rows != 1 && !is_contiguous(array)) return;
    values.row_stride = is_contiguous(array) ? 1 : array.column_stride;
    columns = 1;
  }

  ORDITO_HD TermOf<T> operator()(std::size_t i) const {
    if (i == count) return working(*old);
    return working(columns == 1 ? values.at(i, 0) : values.at(i / columns, i % columns));
  }
};

template <Mode kMode, class T, class Backend>
void sum_array(Backend& backend, const Arrays& arrays) {
  using Term = TermOf<T>;
  const bool is_stored = kSame<T, Term> && is_contiguous(arrays.values);
  const Stored<Term> stored{static_cast<const Term*>(arrays.values.data)};
  const AnyElement<T> any(arrays.values, arrays.out.data);
  auto* const out = static_cast<T*>(arrays.out.data);
  if constexpr (kMode == Mode::ordinary) {
    with_ordinary_output<T>(backend, arrays, [&](Term* sum) {
      if (is_stored) return backend.template sum<kMode>(arrays.count(), stored, sum);
      backend.template sum<kMode>(arrays.count(), any, sum);
    });
  } else {
    if constexpr (kSame<T, float> || (kSame<T, double> && Backend::kAddsAnyType)) {
      if (is_stored && !arrays.accumulate) return backend.template sum<kMode>(arrays.count(), stored, out);
    }
    if constexpr (Backend::kAddsAnyType) {
      backend.template sum<kMode>(arrays.count() + (arrays.accumulate ? 1 : 0), any, out);
    } else {
      sum_in_pairs<T>(backend, arrays);
    }
  }
}

}  // namespace ordito::kernels
