// Reductions that look at inputs and outputs where they lie, so that neither has to leave its device.
#pragma once

#include "arith/random.hpp"
#include "device.hpp"
#include "ops/face_picker.hpp"

namespace ordito::kernels {

struct Plus {
  ORDITO_HD u64 operator()(u64 a, u64 b) const { return a + b; }
};

// The next two give 0 for a good element and ~i for a bad one, so that the largest names the first fault.

struct IndexFault {
  const i32* index;
  std::size_t limit;

  ORDITO_HD u64 operator()(std::size_t i) const { return static_cast<u32>(index[i]) < limit ? 0 : ~u64{i}; }
};

struct CoordinateFault {
  const float* values;

  ORDITO_HD u64 operator()(std::size_t i) const { return is_finite(values[i]) ? 0 : ~u64{i}; }
};

struct HasArea {
  MeshView mesh;

  ORDITO_HD u64 operator()(std::size_t face) const { return mesh.triangle(face).weight<double>() > 0 ? 1 : 0; }
};

template <Mode kMode>
struct IsUnreachable {
  MeshView mesh;
  FacePicker<kMode> picker;

  ORDITO_HD u64 operator()(std::size_t face) const {
    return picker.can_pick(static_cast<u32>(face)) ? 0 : HasArea{mesh}(face);
  }
};

struct RowDifference {
  OutputView output;
  OutputView reference;
  std::size_t columns;

  ORDITO_HD Difference operator()(std::size_t row) const {
    Difference d{};
    double squares = 0;
    for (std::size_t i = row * columns; i < (row + 1) * columns; ++i) {
      const float x = output.values[i];
      const float y = reference.values[i];
      const u64 hash = mix(u64{i} << 32 | bits_of(x));
      d.fingerprint[0] += hash;
      d.fingerprint[1] += mix(~hash);
      if (bits_of(x) == bits_of(y)) continue;
      d.moved_rows = 1;
      if (is_nan(x) || is_nan(y)) continue;
      d.ulps = greater(d.ulps, ulps_between(x, y));
      const double step = static_cast<double>(x) - static_cast<double>(y);
      squares += step * step;
    }
    if (squares > 0) d.distance = sqrt(squares);
    if (output.faces != nullptr) {
      d.fingerprint[0] += mix(mix(u64{row} << 32 | static_cast<u32>(output.faces[row])));
      d.moved_faces = output.faces[row] != reference.faces[row] ? 1 : 0;
      d.moved_rows |= d.moved_faces;
    }
    return d;
  }
};

struct WidenRange {
  const float* values;
  Range* ranges;
  bool first;

  ORDITO_HD u64 operator()(std::size_t i) const {
    const float x = values[i];
    const bool fresh = first || is_nan(ranges[i].low);
    const Range range = fresh ? Range{x, x} : Range{lesser(ranges[i].low, x), greater(ranges[i].high, x)};
    ranges[i] = range;
    return is_nan(range.low) ? 0 : ulps_between(range.low, range.high);
  }
};

struct JoinDifferences {
  ORDITO_HD Difference operator()(const Difference& a, const Difference& b) const {
    return {a.moved_rows + b.moved_rows,
            a.moved_faces + b.moved_faces,
            greater(a.ulps, b.ulps),
            greater(a.distance, b.distance),
            {a.fingerprint[0] + b.fingerprint[0], a.fingerprint[1] + b.fingerprint[1]}};
  }
};

}  // namespace ordito::kernels
