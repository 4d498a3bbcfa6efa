// The pixels that a point of a grid takes along one axis.
#pragma once

#include "layers/image.hpp"

namespace ordito::kernels {

/// Two for the linear filter and four for the cubic one. The nearest pixel is the first of two.
template <class Real, int kCount>
struct Taps {
  static constexpr i32 kOutside = -1;

  ORDITO_HD Taps(Real coordinate, u32 size, const ordito_sampling& sampling) {
    const auto extent = static_cast<Real>(size);
    // The rounding is that of PyTorch's forward pass on a GPU, which decides the pixel at a tie.
    Real at = sampling.align_corners != 0 ? (coordinate + 1) / 2 * (extent - 1)
                                          : std::fma(coordinate + 1, extent, Real{-1}) / 2;
    Real stretch = (sampling.align_corners != 0 ? extent - 1 : extent) / 2;
    if (kCount == 2) at = padded(at, extent, sampling, stretch);
    const bool is_nearest = sampling.filter == ORDITO_NEAREST;
    const Real below = is_nearest ? std::rint(at) : std::floor(at);
    const bool is_lost = !is_finite(at);
    const Real past = is_nearest || is_lost ? 0 : at - below;
    ORDITO_UNROLL
    for (int k = 0; k < kCount; ++k) {
      const auto step = static_cast<Real>(k + 1) - Real{kCount} / 2;
      const Real distance = std::fabs(step - past);
      Real unused = 0;
      const Real tap = kCount == 2 ? below + step : padded(below + step, extent, sampling, unused);
      pixel[k] = !is_lost && tap >= 0 && tap < static_cast<double>(size) ? static_cast<i32>(tap) : kOutside;
      weight[k] = kCount == 2 ? 1 - distance : cubic(distance, Real{-0.75});
      const Real fall = is_nearest ? 0 : kCount == 2 ? -1 : cubic_slope(distance, Real{-0.75});
      slope[k] = (step > 0 ? -fall : fall) * stretch;
    }
  }

  i32 pixel[kCount];
  Real weight[kCount];
  Real slope[kCount];  ///< Of the weight, by the coordinate.

 private:
  /// Brings a place into the image, and multiplies `stretch` by the derivative of that.
  static ORDITO_HD Real padded(Real at, Real extent, const ordito_sampling& sampling, Real& stretch) {
    if (sampling.padding == ORDITO_ZEROS) return at;
    const Real length = sampling.align_corners != 0 ? extent - 1 : extent;
    if (sampling.padding == ORDITO_REFLECTION && length > 0) {
      const Real edge = sampling.align_corners != 0 ? 0 : Real{-0.5};
      const Real folded = std::fmod(std::fabs(at - edge), 2 * length);
      if ((at < edge) != (folded >= length)) stretch = -stretch;
      at = (folded < length ? folded : 2 * length - folded) + edge;
    }
    if (at <= 0 || at >= extent - 1) stretch = 0;
    return at < 0 ? 0 : at > extent - 1 ? extent - 1 : at;
  }
};

}  // namespace ordito::kernels
