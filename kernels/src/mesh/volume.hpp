#pragma once

#include "job.hpp"
#include "mesh/determinant.hpp"
#include "mesh/long_determinant.hpp"

namespace ordito::kernels {

struct OrdinaryVolume {
  MeshOf<double> mesh;

  ORDITO_HD double operator()(std::size_t face) const { return ordinary_determinant(mesh.triangle(face)) / 6; }
};

/// The volume of float64 vertices: an estimate first, and the exact sum in strips only if that cannot decide.
struct LongVolume {
  static constexpr std::size_t kFacesEach = 4;

  struct State {
    LongEstimate estimate;
    LongProductSum sum;
    bool is_decided;
  };

  struct Estimate {
    MeshOf<double> mesh;

    ORDITO_HD LongEstimate operator()(std::size_t item) const {
      LongEstimate estimate{};
      for (std::size_t face = kFacesEach * item; face < lesser(kFacesEach * (item + 1), mesh.face_count); ++face)
        estimate.add(mesh.triangle(face));
      return estimate;
    }

    ORDITO_HD LongEstimate operator()(const LongEstimate& a, const LongEstimate& b) const { return a + b; }
  };

  struct AddStrip {
    MeshOf<double> mesh;
    State* state;
    std::size_t faces_each;

    ORDITO_HD void operator()(std::size_t strip) const {
      if (state->is_decided) return;
      LongProductSum sum{};
      for (std::size_t face = strip * faces_each; face < lesser((strip + 1) * faces_each, mesh.face_count); ++face)
        add_determinant(mesh.triangle(face), sum);
      sum.add_to(state->sum);
    }
  };

  struct Round {
    State* state;
    double* out;
    bool is_last;

    ORDITO_HD void operator()(std::size_t /*only*/) const {
      if (!is_last) state->is_decided = state->estimate.decide(*out);
      if (is_last && !state->is_decided) *out = state->sum.round<6, double>();
    }
  };

  template <class Backend>
  static void run(Backend& backend, const MeshOf<double>& mesh, double* out) {
    constexpr std::size_t kMostStrips = 1 << 16;
    if constexpr (Backend::kAddsAnyType) {
      if (backend.quick_volume(mesh).decide(*out)) return;
    }
    auto* state = backend.template zeroed_scratch<State>(1);
    const std::size_t each = greater<std::size_t>(divide_up(mesh.face_count, kMostStrips), 16);
    backend.reduce(divide_up(mesh.face_count, kFacesEach), Estimate{mesh}, Estimate{mesh}, &state->estimate);
    backend.for_each(1, Round{state, out, false});
    backend.for_each(divide_up(mesh.face_count, each), AddStrip{mesh, state, each});
    backend.for_each(1, Round{state, out, true});
  }
};

struct Volume {
  static constexpr Operation kInfo{.name = "volume",
                                   .summary = "Signed volume of a mesh",
                                   .rows = "",
                                   .shape = [](const Job&) { return Shape{}; },
                                   .needs_closed_mesh = true,
                                   .by_default = true};

  template <class Element, Mode kMode, class Backend>
  static void run(Backend& backend, const Job& job) {
    const auto mesh = job.mesh_of<Element>();
    auto* out = job.out_as<Element>();
    if constexpr (kSame<Element, float>) {
      backend.template volume<kMode>(mesh, out);  // Each fuses the determinants with their sum.
    } else if constexpr (kMode == Mode::exact) {
      LongVolume::run(backend, mesh, out);
    } else {
      backend.template sum<kMode>(mesh.face_count, OrdinaryVolume{mesh}, out);
    }
  }
};

}  // namespace ordito::kernels
