#pragma once

#include "job.hpp"
#include "ops/corner_terms.hpp"

namespace ordito::kernels {

template <class Real>
struct CornerNormals {
  MeshView mesh;

  ORDITO_HD Terms<9> operator()(std::size_t face) const {
    const Triangle t = mesh.triangle(face);
    const auto n = convert<float>(t.normal<Real>());
    return corner_terms(t, n, n, n);
  }
};

template <class Real>
struct Normalise {
  float* rows;

  ORDITO_HD void operator()(std::size_t vertex) const {
    const auto s = convert<Real>(load_row(rows, vertex));
    const Real size = length(s);
    store_row(rows, vertex, size == 0 ? Vec3<float>{} : Vec3<float>{unit(s.x, size), unit(s.y, size), unit(s.z, size)});
  }

  /// A sum that overflowed gives infinity / infinity, and processors disagree on the bits of that NaN.
  static ORDITO_HD float unit(Real part, Real size) {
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

  template <class Real, class Backend>
  static void run(Backend& backend, const Job& job) {
    backend.scatter_add(job.mesh.face_count, CornerNormals<Real>{job.mesh}, 3 * job.mesh.vertex_count, job.out,
                        Exact<Real>{});
    backend.for_each(job.mesh.vertex_count, Normalise<Real>{job.out});
  }
};

}  // namespace ordito::kernels
