#pragma once

#include "job.hpp"

namespace ordito::kernels {

struct Volume {
  static constexpr Operation kInfo{.name = "volume",
                                   .summary = "Signed volume of a mesh",
                                   .rows = "",
                                   .shape = [](const Job&) { return Shape{}; },
                                   .needs_closed_mesh = true,
                                   .by_default = true};

  /// Each back end fuses the determinants with their sum; the arithmetic is in arith/determinant.hpp.
  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    backend.template volume<kMode>(job.mesh, job.out);
  }
};

}  // namespace ordito::kernels
