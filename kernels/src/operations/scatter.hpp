#pragma once

#include "mesh/working.hpp"
#include "primitives/terms.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct CornerAreas {
  MeshOf<Element> mesh;

  ORDITO_HD Terms<3, Element> operator()(std::size_t face) const {
    const auto t = mesh.triangle(face);
    const auto third = static_cast<Element>(t.template weight<Working<Element, kMode>>() / 6);
    return {{t.corner[0], t.corner[1], t.corner[2]}, {third, third, third}};
  }
};

template <class Element>
struct IndexedValue {
  const Element* values;
  const i32* index;

  ORDITO_HD Terms<1, Element> operator()(std::size_t i) const { return {{static_cast<u32>(index[i])}, {values[i]}}; }
};

/// IndexedValue for rows of several columns, which costs a division.
template <class Element>
struct IndexedColumn {
  const Element* values;
  const i32* index;
  u32 columns;

  ORDITO_HD Terms<1, Element> operator()(std::size_t i) const {
    const auto group = static_cast<u32>(index[static_cast<u32>(i) / columns]);
    return {{group * columns + static_cast<u32>(i) % columns}, {values[i]}};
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
    if (job.on_arrays) return run_on_arrays<kMode>(backend, job.arrays, job.out_as<Element>());
    sum_onto_vertices<Element, kMode>(backend, job.mesh.face_count, CornerAreas<Element, kMode>{job.mesh_of<Element>()},
                                      job);
  }

 private:
  template <Mode kMode, class Backend, class Element>
  static void run_on_arrays(Backend& backend, const ArrayView& arrays, Element* out) {
    const auto* values = static_cast<const Element*>(arrays.values);
    const std::size_t slots = arrays.groups * arrays.columns;
    if (slots == 0) return;
    if (kSumsArrays<Element, kMode> || (kMode == Mode::exact && backend.prefers_sorting(arrays.columns, slots))) {
      scatter_rows<Element>(backend,
                            {matrix_of(values, arrays.rows, arrays.columns), matrix_of(arrays.index, arrays.rows, 1),
                             matrix_of(out, arrays.groups, arrays.columns)},
                            backend.template scratch<i32>(1));
    } else if constexpr (!kSumsArrays<Element, kMode>) {
      const IndexedColumn<Element> terms{values, arrays.index, static_cast<u32>(arrays.columns)};
      arrays.columns == 1
          ? backend.template scatter_add<kMode>(arrays.rows, IndexedValue<Element>{values, arrays.index}, slots, out)
          : backend.template scatter_add<kMode>(arrays.rows * arrays.columns, terms, slots, out);
    }
  }
};

}  // namespace ordito::kernels
