#pragma once

#include "ops/corner_terms.hpp"
#include "ops/sample.hpp"

namespace ordito::kernels {

template <class Real>
struct SampleGradient {
  Sampler<Real> sampler;
  const float* upstream;

  ORDITO_HD Terms<9> operator()(std::size_t i) const {
    const Draw draw = sampler.draw(i);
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
    backend.scatter_add(job.samples, SampleGradient<Real>{Sampler<Real>::build(backend, job), job.upstream},
                        3 * job.mesh.vertex_count, job.out, Exact<Real>{});
  }
};

}  // namespace ordito::kernels
