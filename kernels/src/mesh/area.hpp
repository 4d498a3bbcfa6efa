#pragma once

#include "primitives/terms.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
struct FaceArea {
  MeshOf<Element> mesh;

  ORDITO_HD Element operator()(std::size_t face) const {
    return static_cast<Element>(mesh.triangle(face).template weight<Working<Element, kMode>>() / 2);
  }
};

struct Area {
  static constexpr Operation kInfo{
      .name = "area", .summary = "Surface area of a mesh", .rows = "", .shape = [](const Job&) { return Shape{}; }};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    sum_values<kMode>(backend, job.mesh.face_count, FaceArea<Element, kMode>{job.mesh_of<Element>()},
                      job.out_as<Element>());
  }
};

}  // namespace ordito::kernels
