#pragma once

#include "ops/corner_terms.hpp"
#include "ops/working.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct CornerNormals {
  MeshView mesh;

  ORDITO_HD Terms<9> operator()(std::size_t face) const {
    const Triangle t = mesh.triangle(face);
    const auto n = convert<Element>(t.normal<Working<Element, kMode>>());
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
    store_row(rows, vertex, size == 0 ? Vec3<float>{} : Vec3<float>{unit(s.x, size), unit(s.y, size), unit(s.z, size)});
  }

  /// A sum that overflowed gives infinity / infinity, and processors disagree on the bits of that NaN.
  static ORDITO_HD float unit(Wide part, Wide size) {
    const auto x = static_cast<float>(part / size);
    return is_nan(x) ? bit_cast<float>(kNanBits) : x;
  }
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
    backend.template scatter_add<kMode>(job.mesh.face_count, CornerNormals<Element, kMode>{job.mesh},
                                        3 * job.mesh.vertex_count, job.out);
    backend.for_each(job.mesh.vertex_count, Normalise<Element, kMode>{job.out});
  }
};

}  // namespace ordito::kernels
