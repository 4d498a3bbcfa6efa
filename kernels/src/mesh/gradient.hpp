#pragma once

#include "mesh/sample.hpp"

namespace ordito::kernels {

template <class T, Mode kMode>
struct StorePick {
  Sampler<T, kMode> sampler;
  u32* picked;

  ORDITO_HD void operator()(std::size_t i) const { picked[i] = sampler.pick(philox(sampler.seed, i)); }
};

template <class T, Mode kMode>
struct SampleGradient {
  Sampler<T, kMode> sampler;
  const u32* picked;
  const T* upstream;

  ORDITO_HD Terms<9, T> operator()(std::size_t i) const {
    const Draw<T> draw = sampler.draw(i, kMode == Mode::exact ? picked : nullptr);
    const Vec3<T> g = upstream != nullptr ? load_row(upstream, i) : draw.position();
    return corner_terms(draw.triangle, scaled(1 - draw.u - draw.v, g), scaled(draw.u, g), scaled(draw.v, g));
  }

  static ORDITO_HD Vec3<T> scaled(T weight, const Vec3<T>& g) { return {weight * g.x, weight * g.y, weight * g.z}; }
};

struct Gradient {
  static constexpr Operation kInfo{.name = "gradient",
                                   .summary = "Backward pass of sample, summed onto the vertices",
                                   .rows = "vertices",
                                   .shape =
                                       [](const Job& job) {
                                         return Shape{job.mesh.vertex_count, 3};
                                       },
                                   .draws_samples = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    const auto sampler = Sampler<Element, kMode>::build(backend, job);
    // Exact group sums may go over the samples more than once, so each one's face is searched for once, beforehand.
    u32* picked = nullptr;
    if constexpr (kMode == Mode::exact) {
      picked = backend.template scratch<u32>(job.samples);
      backend.for_each(job.samples, StorePick<Element, kMode>{sampler, picked});
    }
    const SampleGradient<Element, kMode> terms{sampler, picked, static_cast<const Element*>(job.upstream)};
    sum_onto_vertices<Element, kMode>(backend, job.samples, terms, job);
  }
};

}  // namespace ordito::kernels
