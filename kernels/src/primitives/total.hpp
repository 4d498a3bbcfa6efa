// The sum of a whole array: in PairSums, and once more in LongSums if those do not decide it.
#pragma once

#include "primitives/views.hpp"

namespace ordito::kernels {

/// The elements in any order. Contiguous ones are read in runs, but for the few before and after those.
template <class T>
struct Elements {
  static constexpr int kRunsEach = 4;

  explicit Elements(const ordito_array& array)
      : matrix(array), columns(array.columns), count(array.rows * array.columns) {
    if (!is_contiguous(array)) return;
    before = lesser<std::size_t>(count, -reinterpret_cast<std::uintptr_t>(array.data) % 16 / sizeof(T));
    bundles = (count - before) / kBundle;
  }

  [[nodiscard]] ORDITO_HD T operator[](std::size_t i) const { return matrix.at(i / columns, i % columns); }
  [[nodiscard]] std::size_t items() const { return count - bundles * (kBundle - 1); }

  ORDITO_HD PairSum operator()(std::size_t item) const {
    if (item >= bundles)
      return {widened((*this)[item - bundles < before ? item - bundles : item + bundles * (kBundle - 1)]), 0};
    Run<T, kWidest<T>> runs[kRunsEach];
    ORDITO_UNROLL
    for (int k = 0; k < kRunsEach; ++k)
      runs[k] = reinterpret_cast<const Run<T, kWidest<T>>*>(matrix.data + before)[item + k * bundles];
    PairSum sum{};
    ORDITO_UNROLL
    for (int i = 0; i < kBundle; ++i) {
      const double x = widened(runs[i / kWidest<T>].element[i % kWidest<T>]);
      // All halves are within 40 bits of each other, so a bundle of them adds up without rounding.
      if constexpr (kSame<T, Half>) {
        sum.high += x;
      } else {
        sum.add(x);
      }
    }
    return sum;
  }

  ORDITO_HD PairSum operator()(PairSum a, const PairSum& b) const {
    a.add(b);
    return a;
  }

  static constexpr int kBundle = kRunsEach * kWidest<T>;

  Matrix<T> matrix;
  std::size_t columns;
  std::size_t count;
  std::size_t before = 0;
  std::size_t bundles = 0;
};

template <class T>
struct Total {
  Elements<T> elements;
  const PairSum* quick;
  LongSum<T>* slow;
  T* out;
  bool accumulate;
  std::size_t strips;

  [[nodiscard]] ORDITO_HD PairSum with_old_value() const {
    PairSum sum = *quick;
    if (accumulate) sum.add(widened(*out));
    return sum;
  }
};

template <class T>
struct AddStrip : Total<T> {
  ORDITO_HD void operator()(std::size_t strip) const {
    if (this->with_old_value().template decides<T>()) return;
    constexpr std::size_t kStretch = 16;
    LongSum<T> sum{};
    for (std::size_t first = strip * kStretch; first < this->elements.count; first += this->strips * kStretch) {
      for (std::size_t i = first; i < lesser(first + kStretch, this->elements.count); ++i) sum.add(this->elements[i]);
    }
    sum.wide.add_to(this->slow->wide);
  }
};

template <class T>
struct RoundTotal : Total<T> {
  ORDITO_HD void operator()(std::size_t /*only*/) const {
    const PairSum sum = this->with_old_value();
    if (this->accumulate) this->slow->add(*this->out);
    *this->out = sum.decides<T>() ? sum.round<T>() : this->slow->round();
  }
};

template <class T, class Backend>
void sum_in_pairs(Backend& backend, const Arrays& arrays) {
  constexpr std::size_t kMostStrips = 1 << 16;
  const Elements<T> elements(arrays.values);
  auto* quick = backend.template scratch<PairSum>(1);
  const Total<T> total{elements,
                       quick,
                       backend.template zeroed_scratch<LongSum<T>>(1),
                       static_cast<T*>(arrays.out.data),
                       arrays.accumulate,
                       lesser(kMostStrips, divide_up(elements.count, 256))};
  backend.reduce(elements.items(), elements, elements, quick);
  backend.for_each(total.strips, AddStrip<T>{total});
  backend.for_each(1, RoundTotal<T>{total});
}

}  // namespace ordito::kernels
