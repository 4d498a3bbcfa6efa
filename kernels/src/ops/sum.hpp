#pragma once

#include "job.hpp"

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
    backend.template sum<kMode>(job.arrays.rows * job.arrays.columns, Stored{job.arrays.values}, job.out);
  }
};

}  // namespace ordito::kernels
