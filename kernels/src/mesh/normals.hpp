#pragma once

#include "primitives/terms.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct CornerNormals {
  static constexpr bool kSharesCorners = true;

  MeshOf<Element> mesh;

  ORDITO_HD Terms<9, Element> operator()(std::size_t face) const {
    const auto t = mesh.triangle(face);
    const auto n = convert<Element>(t.template normal<Working<Element, kMode>>());
    return corner_terms(t, n, n, n);
  }
};

template <class Element, Mode kMode>
struct Normalise {
  using Wide = Working<Element, kMode>;

  Element* rows;

  ORDITO_HD void operator()(std::size_t vertex) const {
    const auto s = convert<Wide>(load_row(rows, vertex));
    const Wide size = length(s);
    store_row(rows, vertex,
              size == 0 ? Vec3<Element>{} : Vec3<Element>{unit(s.x, size), unit(s.y, size), unit(s.z, size)});
  }

  /// A sum that overflowed gives infinity / infinity.
  static ORDITO_HD Element unit(Wide part, Wide size) { return with_one_nan(static_cast<Element>(part / size)); }
};

struct Normals {
  static constexpr Operation kInfo{.name = "normals",
                                   .summary = "Area-weighted unit normals of the vertices",
                                   .rows = "vertices",
                                   .shape = [](const Job& job) {
                                     return Shape{job.mesh.vertex_count, 3};
                                   }};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    sum_onto_vertices<Element, kMode>(backend, job.mesh.face_count,
                                      CornerNormals<Element, kMode>{job.mesh_of<Element>()}, job);
    backend.for_each(job.mesh.vertex_count, Normalise<Element, kMode>{job.out_as<Element>()});
  }
};

}  // namespace ordito::kernels
