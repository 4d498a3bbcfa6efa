// The terms of the backward pass of padding by reflection or replication.
#pragma once

#include "layers/filter.hpp"

namespace ordito::kernels {

/// Calls `use(output)` for the outputs that copy an input.
template <class Use>
ORDITO_HD void for_copies(const Filter& filter, u32 input, const Use& use) {
  const i64 own = i64{input} + filter.axis.padding;
  const i64 last = i64{filter.inputs} - 1;
  // The mirror images lie at the first input's place and at the last's.
  const i64 left = own - 2 * i64{input};
  const i64 right = own + 2 * (last - input);
  const bool reflects = filter.axis.filter == ORDITO_REFLECTED;
  i64 output = greater<i64>(reflects ? (left >= 0 ? left : own >= 0 ? own : right) : input == 0 ? 0 : own, 0);
  const i64 end = lesser<i64>(reflects ? right + 1 : input == last ? filter.outputs : own + 1, filter.outputs);
  for (; output < end; output = !reflects || output == right ? output + 1 : output < own ? own : right)
    use(static_cast<u32>(output));
}

template <class T>
struct PaddedTerms {
  Filter z, y, x;
  Image<const T> upstream;

  template <int kWidth, class Use>
  ORDITO_HD void for_each(u32 image, u32 channel, Pixel pixel, u32 /*number*/, const Use& use) const {
    for_copies(z, pixel.z, [&](u32 at_z) {
      for_copies(y, pixel.y, [&](u32 at_y) {
        for_copies(x, pixel.x, [&](u32 at_x) {
          const i64 offset = upstream.offset({at_z, at_y, at_x});
          ORDITO_UNROLL
          for (int k = 0; k < kWidth; ++k) use(k, working(upstream.plane(image, channel + k)[offset]));
        });
      });
    });
  }
};

}  // namespace ordito::kernels
