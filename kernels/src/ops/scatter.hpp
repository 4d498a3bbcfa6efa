#pragma once

#include "arith/group_sums.hpp"
#include "ops/working.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct CornerAreas {
  MeshView mesh;

  ORDITO_HD Terms<3> operator()(std::size_t face) const {
    const Triangle t = mesh.triangle(face);
    const auto third = static_cast<Element>(t.weight<Working<Element, kMode>>() / 6);
    return {{t.corner[0], t.corner[1], t.corner[2]}, {third, third, third}};
  }
};

struct IndexedValue {
  ArrayView arrays;

  ORDITO_HD Terms<1> operator()(std::size_t i) const {
    return {{static_cast<u32>(arrays.index[i])}, {arrays.values[i]}};
  }
};

/// IndexedValue for rows of several columns, which costs a division.
struct IndexedColumn {
  ArrayView arrays;

  ORDITO_HD Terms<1> operator()(std::size_t i) const {
    const auto columns = static_cast<u32>(arrays.columns);
    const auto group = static_cast<u32>(arrays.index[static_cast<u32>(i) / columns]);
    return {{group * columns + static_cast<u32>(i) % columns}, {arrays.values[i]}};
  }
};

struct Scatter {
  static constexpr Operation kInfo{
      .name = "scatter",
      .summary = "Group sums: face areas onto vertices, or values by an index",
      .rows = "groups",
      .shape =
          [](const Job& job) {
            return job.on_arrays ? Shape{job.arrays.groups, job.arrays.columns} : Shape{job.mesh.vertex_count, 1};
          },
      .on_arrays = true,
      .by_default = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    const std::size_t slots = kInfo.shape(job).size();
    const std::size_t values = job.arrays.rows * job.arrays.columns;
    if (!job.on_arrays) {
      backend.template scatter_add<kMode>(job.mesh.face_count, CornerAreas<Element, kMode>{job.mesh}, slots, job.out);
    } else if (job.arrays.columns == 1) {
      backend.template scatter_add<kMode>(values, IndexedValue{job.arrays}, slots, job.out);
    } else {
      backend.template scatter_add<kMode>(values, IndexedColumn{job.arrays}, slots, job.out);
    }
  }
};

}  // namespace ordito::kernels
