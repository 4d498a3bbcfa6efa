#pragma once

#include "primitives/sum.hpp"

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
    Arrays arrays = job.arrays_with_output();
    arrays.out.rows = arrays.out.columns = 1;
    with_element_type(arrays.values.type, [&]<class T>(T /*element*/) { sum_array<kMode, T>(backend, arrays); });
  }
};

}  // namespace ordito::kernels
