#pragma once

#include "ops/corner_terms.hpp"
#include "ops/sample.hpp"

namespace ordito::kernels {

template <class Real>
struct StorePick {
  Sampler<Real> sampler;
  u32* picked;

  ORDITO_HD void operator()(std::size_t i) const { picked[i] = sampler.pick(philox(sampler.seed, i)); }
};

template <class Real>
struct SampleGradient {
  Sampler<Real> sampler;
  const u32* picked;
  const float* upstream;

  ORDITO_HD Terms<9> operator()(std::size_t i) const {
    const Draw draw = sampler.draw(i, Exact<Real>::value ? picked : nullptr);
    const Vec3<float> g = upstream != nullptr ? load_row(upstream, i) : draw.position();
    return corner_terms(draw.triangle, scaled(1 - draw.u - draw.v, g), scaled(draw.u, g), scaled(draw.v, g));
  }

  static ORDITO_HD Vec3<float> scaled(float weight, const Vec3<float>& g) {
    return {weight * g.x, weight * g.y, weight * g.z};
  }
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

  template <class Real, class Backend>
  static void run(Backend& backend, const Job& job) {
    const auto sampler = Sampler<Real>::build(backend, job);
    // Exact group sums may go over the samples more than once, so each one's face is searched for once, beforehand.
    u32* picked = nullptr;
    if constexpr (Exact<Real>::value) {
      picked = backend.template scratch<u32>(job.samples);
      backend.for_each(job.samples, StorePick<Real>{sampler, picked});
    }
    backend.scatter_add(job.samples, SampleGradient<Real>{sampler, picked, job.upstream}, 3 * job.mesh.vertex_count,
                        job.out, Exact<Real>{});
  }
};

}  // namespace ordito::kernels
