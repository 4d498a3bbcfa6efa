// Every operation. The devices, the subcommands, --ops, the reports and the tests all walk this list.
//
// An operation has a `kInfo` and a `run<Element, kMode>(backend, job)`. A back end offers `scratch`, `for_each`,
// `reduce` and `scan`, and for each mode `sum`, `scatter_add` and `volume`. With `kAddsAnyType` its exact sums take
// doubles too, and round to any type.
#pragma once

#include <array>

#include "mesh/area.hpp"
#include "mesh/gradient.hpp"
#include "mesh/normals.hpp"
#include "mesh/sample.hpp"
#include "mesh/volume.hpp"
#include "operations/scatter.hpp"
#include "operations/sum.hpp"

namespace ordito::kernels {

template <class... Ops>
struct OperationList {
  static constexpr std::array<const Operation*, sizeof...(Ops)> kAll{&Ops::kInfo...};

  template <class Backend>
  static void run(const Operation& operation, Backend& backend, const Job& job) {
    (run_if<Ops>(operation, backend, job), ...);
  }

 private:
  template <class Op, class Backend>
  static void run_if(const Operation& operation, Backend& backend, const Job& job) {
    if (&operation != &Op::kInfo) return;
    with_dtype(job.dtype, [&]<class Element>(Element /*type*/) {
      if (job.mode == Mode::exact) return Op::template run<Element, Mode::exact>(backend, job);
      Op::template run<Element, Mode::ordinary>(backend, job);
    });
  }
};

using Operations = OperationList<Sample, Volume, Scatter, Area, Normals, Gradient, Sum>;

}  // namespace ordito::kernels
