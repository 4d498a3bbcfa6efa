// Sums and group sums of computed terms. A back end fuses them with the computing. Where it has no exact sums of
// doubles but those of arrays, their terms are stored first.
#pragma once

#include "primitives/scatter.hpp"
#include "primitives/sum.hpp"

namespace ordito::kernels {

/// The type in which the terms of a result are computed, before each is rounded to the element type.
template <class Element, Mode kMode>
using Working = Either<kMode == Mode::exact, double, Element>;

template <class Element, Mode kMode, class Backend>
constexpr bool kStoresTerms = (kSame<Element, double> && kMode == Mode::exact && !Backend::kAddsAnyType);

template <Mode kMode, class Backend, class F, class Element>
void sum_values(Backend& backend, std::size_t count, const F& f, Element* out) {
  if constexpr (kStoresTerms<Element, kMode, Backend>) {
    auto* values = backend.template scratch<double>(count);
    backend.for_each(count, StoreEach<F>{f, values});
    sum_in_pairs<double>(backend, {matrix_of(values, count, 1), std::nullopt, matrix_of(out, 1, 1)});
  } else {
    backend.template sum<kMode>(count, f, out);
  }
}

/// The terms that add one vector to each corner of a face, in an output of three columns.
template <class T>
ORDITO_HD Terms<9, T> corner_terms(const TriangleOf<T>& t, const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c) {
  const u32 i = 3 * t.corner[0];
  const u32 j = 3 * t.corner[1];
  const u32 k = 3 * t.corner[2];
  return {{i, i + 1, i + 2, j, j + 1, j + 2, k, k + 1, k + 2}, {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z}};
}

template <class F>
struct StoreCorners {
  static constexpr int kColumns = decltype(std::declval<F>()(0))::kCount / 3;

  F f;
  i32* index;
  double* rows;

  ORDITO_HD void operator()(std::size_t i) const {
    const auto terms = f(i);
    for (int k = 0; k < 3; ++k) index[3 * i + k] = static_cast<i32>(terms.slot[k * kColumns] / kColumns);
    for (int k = 0; k < 3 * kColumns; ++k) rows[i * 3 * kColumns + k] = terms.value[k];
  }
};

/// Each item adds a row to each of three vertices.
template <class Element, Mode kMode, class Backend, class F>
void sum_onto_vertices(Backend& backend, std::size_t count, const F& f, const Job& job) {
  constexpr std::size_t kColumns = StoreCorners<F>::kColumns;
  const std::size_t vertices = job.mesh.vertex_count;
  if constexpr (kStoresTerms<Element, kMode, Backend>) {
    if (vertices == 0) return;
    auto* index = backend.template scratch<i32>(3 * count);
    auto* rows = backend.template scratch<double>(3 * count * kColumns);
    backend.for_each(count, StoreCorners<F>{f, index, rows});
    scatter_by_sorting<double>(backend,
                               {matrix_of(rows, 3 * count, kColumns), matrix_of(index, 3 * count, 1),
                                matrix_of(job.out_as<double>(), vertices, kColumns)},
                               backend.template scratch<i32>(1));
  } else {
    backend.template scatter_add<kMode>(count, f, kColumns * vertices, job.out_as<Element>());
  }
}

}  // namespace ordito::kernels
