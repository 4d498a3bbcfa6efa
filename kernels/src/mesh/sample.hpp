#pragma once

#include "arith/random.hpp"
#include "mesh/face_picker.hpp"

namespace ordito::kernels {

/// A point on a face, by its barycentric coordinates.
template <class T>
struct Draw {
  u32 face;
  TriangleOf<T> triangle;
  T u, v;

  [[nodiscard]] ORDITO_HD Vec3<T> position() const {
    const TriangleOf<T>& t = triangle;
    return {along(t.a.x, t.b.x, t.c.x), along(t.a.y, t.b.y, t.c.y), along(t.a.z, t.b.z, t.c.z)};
  }

 private:
  /// Edges that overflow give a NaN.
  [[nodiscard]] ORDITO_HD T along(T a, T b, T c) const { return with_one_nan((a + u * (b - a)) + v * (c - a)); }
};

template <class T, Mode kMode>
struct Sampler {
  MeshOf<T> mesh;
  FacePicker<T, kMode> picker;
  u64 seed;

  template <class Backend>
  static Sampler build(Backend& backend, const Job& job) {
    return {job.mesh_of<T>(), FacePicker<T, kMode>::build(backend, job.mesh_of<T>(), job.samples), job.seed};
  }

  /// A GPU samples a mesh before it is known to be valid, and may then pick past its end.
  [[nodiscard]] ORDITO_HD u32 pick(const RandomWords& r) const {
    return lesser(picker.pick(u64{r.r0} << 32 | r.r1), static_cast<u32>(mesh.face_count - 1));
  }

  /// `picked` holds every sample's face, if they were picked beforehand.
  [[nodiscard]] ORDITO_HD Draw<T> draw(std::size_t i, const u32* picked = nullptr) const {
    constexpr u32 kOne = 1U << 24;
    const RandomWords r = philox(seed, i);
    const u32 face = picked != nullptr ? picked[i] : pick(r);
    u32 u = r.r2 >> 8;
    u32 v = r.r3 >> 8;
    if (u + v > kOne) {
      u = kOne - u;
      v = kOne - v;
    }
    return {face, mesh.triangle(face), static_cast<T>(u) * 0x1p-24F, static_cast<T>(v) * 0x1p-24F};
  }
};

template <class T, Mode kMode>
struct StoreSample {
  Sampler<T, kMode> sampler;
  T* points;
  i32* faces;

  ORDITO_HD void operator()(std::size_t i) const {
    const Draw<T> draw = sampler.draw(i);
    store_row(points, i, draw.position());
    if (faces != nullptr) faces[i] = static_cast<i32>(draw.face);
  }
};

struct Sample {
  static constexpr Operation kInfo{.name = "sample",
                                   .summary = "Area-weighted points on the surface, from a seed",
                                   .rows = "samples",
                                   .shape =
                                       [](const Job& job) {
                                         return Shape{job.samples, 3};
                                       },
                                   .draws_samples = true,
                                   .gives_points = true,
                                   .by_default = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    backend.for_each(job.samples, StoreSample<Element, kMode>{Sampler<Element, kMode>::build(backend, job),
                                                              job.out_as<Element>(), job.out_faces});
  }
};

}  // namespace ordito::kernels
