#pragma once

#include "arith/random.hpp"
#include "ops/face_picker.hpp"

namespace ordito::kernels {

/// A point on a face, by its barycentric coordinates.
struct Draw {
  u32 face;
  Triangle triangle;
  float u, v;

  [[nodiscard]] ORDITO_HD Vec3<float> position() const {
    const Triangle& t = triangle;
    return {along(t.a.x, t.b.x, t.c.x), along(t.a.y, t.b.y, t.c.y), along(t.a.z, t.b.z, t.c.z)};
  }

 private:
  /// Edges that overflow float32 give a NaN, and processors disagree on its bits.
  [[nodiscard]] ORDITO_HD float along(float a, float b, float c) const {
    const float x = (a + u * (b - a)) + v * (c - a);
    return is_nan(x) ? bit_cast<float>(kNanBits) : x;
  }
};

template <Mode kMode>
struct Sampler {
  MeshView mesh;
  FacePicker<kMode> picker;
  u64 seed;

  template <class Backend>
  static Sampler build(Backend& backend, const Job& job) {
    return {job.mesh, FacePicker<kMode>::build(backend, job.mesh, job.samples), job.seed};
  }

  [[nodiscard]] ORDITO_HD u32 pick(const RandomWords& r) const { return picker.pick(u64{r.r0} << 32 | r.r1); }

  /// `picked` holds every sample's face, if they were picked beforehand.
  [[nodiscard]] ORDITO_HD Draw draw(std::size_t i, const u32* picked = nullptr) const {
    constexpr u32 kOne = 1U << 24;
    const RandomWords r = philox(seed, i);
    const u32 face = picked != nullptr ? picked[i] : pick(r);
    u32 u = r.r2 >> 8;
    u32 v = r.r3 >> 8;
    if (u + v > kOne) {
      u = kOne - u;
      v = kOne - v;
    }
    return {face, mesh.triangle(face), static_cast<float>(u) * 0x1p-24F, static_cast<float>(v) * 0x1p-24F};
  }
};

template <Mode kMode>
struct StoreSample {
  Sampler<kMode> sampler;
  float* points;
  i32* faces;

  ORDITO_HD void operator()(std::size_t i) const {
    const Draw draw = sampler.draw(i);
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
    backend.for_each(job.samples, StoreSample<kMode>{Sampler<kMode>::build(backend, job), job.out, job.out_faces});
  }
};

}  // namespace ordito::kernels
