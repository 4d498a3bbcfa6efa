#pragma once

#include "primitives/terms.hpp"

namespace ordito::kernels {

struct Sum {
  static constexpr Operation kInfo{.name = "sum",
                                   .summary = "Sum of all the values of an array",
                                   .rows = "",
                                   .shape = [](const Job&) { return Shape{}; },
                                   .on_mesh = false,
                                   .on_arrays = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    const std::size_t count = job.arrays.rows * job.arrays.columns;
    const auto* values = static_cast<const Element*>(job.arrays.values);
    auto* out = job.out_as<Element>();
    if constexpr (kSumsArrays<Element, kMode>) {
      sum_array<double>(backend, {matrix_of(values, count, 1), std::nullopt, matrix_of(out, 1, 1)});
    } else {
      backend.template sum<kMode>(count, Stored<Element>{values}, out);
    }
  }
};

}  // namespace ordito::kernels
