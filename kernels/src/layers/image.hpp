// Images of the C interface, as kernels read them.
#pragma once

#include "primitives/views.hpp"
#include "task.hpp"

namespace ordito::kernels {

/// The channels that one thread takes at once.
constexpr int kChannelRun = 4;

struct Pixel {
  u32 z, y, x;
};

template <class T>
struct Image {
  explicit Image(const ordito_image& image)
      : data(static_cast<T*>(image.data)),
        batch(static_cast<u32>(image.sizes[0])),
        channels(static_cast<u32>(image.sizes[1])),
        depth(static_cast<u32>(image.sizes[2])),
        height(static_cast<u32>(image.sizes[3])),
        width(static_cast<u32>(image.sizes[4])),
        strides{image.strides[0], image.strides[1], image.strides[2], image.strides[3], image.strides[4]} {}

  [[nodiscard]] ORDITO_HD u32 pixels() const { return depth * height * width; }
  [[nodiscard]] ORDITO_HD u32 runs() const { return (channels + kChannelRun - 1) / kChannelRun; }

  [[nodiscard]] ORDITO_HD Pixel pixel(u32 number) const {
    const u32 row = number / width;
    return {depth == 1 ? 0 : row / height, depth == 1 ? row : row % height, number % width};
  }

  [[nodiscard]] ORDITO_HD i64 offset(Pixel p) const { return p.z * strides[2] + p.y * strides[3] + p.x * strides[4]; }

  /// Past the last channel it gives the last again, so that a run needs no branch.
  [[nodiscard]] ORDITO_HD T* plane(u32 image, u32 channel) const {
    return data + image * strides[0] + lesser(channel, channels - 1) * strides[1];
  }

  T* data;
  u32 batch, channels, depth, height, width;
  i64 strides[5];
};

/// Keys' cubic convolution kernel at a distance from 0 to 2.
template <class Real>
ORDITO_HD Real cubic(Real x, Real a) {
  return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
}

template <class Real>
ORDITO_HD Real cubic_slope(Real x, Real a) {
  return x <= 1 ? (3 * (a + 2) * x - 2 * (a + 3)) * x : ((3 * x - 10) * x + 8) * a;
}

}  // namespace ordito::kernels
