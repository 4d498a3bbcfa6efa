#pragma once

#include "job.hpp"

namespace ordito::kernels {

template <class Real>
struct FaceArea {
  MeshView mesh;

  ORDITO_HD float operator()(std::size_t face) const {
    return static_cast<float>(mesh.triangle(face).weight<Real>() / 2);
  }
};

struct Area {
  static constexpr Operation kInfo{
      .name = "area", .summary = "Surface area of a mesh", .rows = "", .shape = [](const Job&) { return Shape{}; }};

  template <class Real, class Backend>
  static void run(Backend& backend, const Job& job) {
    backend.sum(job.mesh.face_count, FaceArea<Real>{job.mesh}, job.out, Exact<Real>{});
  }
};

}  // namespace ordito::kernels
