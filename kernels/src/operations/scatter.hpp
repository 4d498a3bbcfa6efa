#pragma once

#include "primitives/terms.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct CornerAreas {
  static constexpr bool kSharesCorners = true;

  MeshOf<Element> mesh;

  ORDITO_HD Terms<3, Element> operator()(std::size_t face) const {
    const auto t = mesh.triangle(face);
    const auto third = static_cast<Element>(t.template weight<Working<Element, kMode>>() / 6);
    return {{t.corner[0], t.corner[1], t.corner[2]}, {third, third, third}};
  }
};

struct Scatter {
  static constexpr Operation kInfo{.name = "scatter",
                                   .summary = "Group sums: face areas onto vertices, or values by an index",
                                   .rows = "groups",
                                   .shape =
                                       [](const Job& job) {
                                         if (!job.on_arrays) return Shape{job.mesh.vertex_count, 1};
                                         return Shape{static_cast<std::size_t>(job.arrays.out.rows),
                                                      static_cast<std::size_t>(job.arrays.out.columns)};
                                       },
                                   .on_arrays = true,
                                   .by_default = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    if (job.on_arrays) return run_on_arrays<kMode>(backend, job);
    sum_onto_vertices<Element, kMode>(backend, job.mesh.face_count, CornerAreas<Element, kMode>{job.mesh_of<Element>()},
                                      job);
  }

 private:
  template <Mode kMode, class Backend>
  static void run_on_arrays(Backend& backend, const Job& job) {
    if (job.arrays.slots() == 0) return;
    i32* const fault = job.fault != nullptr ? job.fault : backend.fault_flag(false);
    with_element_type(job.arrays.values.type, [&]<class T>(T /*element*/) {
      scatter_array<kMode, T>(backend, job.arrays_with_output(), fault);
    });
  }
};

}  // namespace ordito::kernels
