// Every operation. The devices, the subcommands, --ops, the reports and the tests all walk this list.
//
// An operation has a `kInfo` and a `run<Real>(backend, job)`, where Real is double with the mode on and float with it
// off. A back end offers `scratch`, `for_each`, `reduce`, `scan`, `sum`, `scatter_add` and `volume`.
#pragma once

#include <array>
#include <type_traits>

#include "ops/area.hpp"
#include "ops/gradient.hpp"
#include "ops/normals.hpp"
#include "ops/sample.hpp"
#include "ops/scatter.hpp"
#include "ops/sum.hpp"
#include "ops/volume.hpp"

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
    if (job.exact) {
      Op::template run<double>(backend, job);
    } else {
      Op::template run<float>(backend, job);
    }
  }
};

using Operations = OperationList<Sample, Volume, Scatter, Area, Normals, Gradient, Sum>;

}  // namespace ordito::kernels
