#pragma once

#include "arith/group_sums.hpp"
#include "job.hpp"

namespace ordito::kernels {

template <class Real>
struct CornerAreas {
  MeshView mesh;

  ORDITO_HD Terms<3> operator()(std::size_t face) const {
    const Triangle t = mesh.triangle(face);
    const auto third = static_cast<float>(t.weight<Real>() / 6);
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

  template <class Real, class Backend>
  static void run(Backend& backend, const Job& job) {
    const std::size_t slots = kInfo.shape(job).size();
    const std::size_t values = job.arrays.rows * job.arrays.columns;
    if (!job.on_arrays) {
      backend.scatter_add(job.mesh.face_count, CornerAreas<Real>{job.mesh}, slots, job.out, Exact<Real>{});
    } else if (job.arrays.columns == 1) {
      backend.scatter_add(values, IndexedValue{job.arrays}, slots, job.out, Exact<Real>{});
    } else {
      backend.scatter_add(values, IndexedColumn{job.arrays}, slots, job.out, Exact<Real>{});
    }
  }
};

}  // namespace ordito::kernels
