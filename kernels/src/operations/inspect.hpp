// Reductions that look at inputs and outputs where they lie, so that neither has to leave its device.
#pragma once

#include "arith/random.hpp"
#include "device.hpp"
#include "mesh/face_picker.hpp"

namespace ordito::kernels {

struct Plus {
  ORDITO_HD u64 operator()(u64 a, u64 b) const { return a + b; }
};

// The next two give 0 for a good element and ~i for a bad one, so that the largest names the first fault.

struct IndexFault {
  const i32* index;
  std::size_t limit;

  [[nodiscard]] ORDITO_HD bool is_bad(std::size_t i) const {
    return static_cast<u32>(index[i]) >= static_cast<u32>(limit);
  }
  ORDITO_HD u64 operator()(std::size_t i) const { return is_bad(i) ? ~u64{i} : 0; }
};

template <class T>
struct CoordinateFault {
  const T* values;

  [[nodiscard]] ORDITO_HD bool is_bad(std::size_t i) const { return !is_finite(values[i]); }
  ORDITO_HD u64 operator()(std::size_t i) const { return is_bad(i) ? ~u64{i} : 0; }
};

/// Whether there is any such fault, in a form that a CPU's compiler turns into vectors.
template <class Fault>
struct AnyFault {
  Fault fault;

  ORDITO_HD u32 operator()(std::size_t i) const { return fault.is_bad(i) ? 1 : 0; }
  ORDITO_HD u32 operator()(u32 a, u32 b) const { return a | b; }
};

/// A number that does not fit stays a bad one.
struct NarrowIndex {
  const i64* wide;
  i32* narrow;

  ORDITO_HD void operator()(std::size_t i) const {
    narrow[i] = static_cast<i32>(lesser<i64>(greater<i64>(wide[i], INT32_MIN), INT32_MAX));
  }
};

/// Sets the mesh's fault for a coordinate that is not finite. An item is some coordinates, `items` apart.
template <class T>
struct CheckCoordinates {
  static constexpr std::size_t kEach = 12;

  MeshOf<T> mesh;
  std::size_t items;

  ORDITO_HD void operator()(std::size_t item) const {
    bool is_valid = true;
    ORDITO_UNROLL
    for (std::size_t k = 0; k < kEach; ++k)
      is_valid &= is_finite(mesh.vertices[lesser(item + k * items, 3 * mesh.vertex_count - 1)]);
    if (!is_valid) raise_flag(mesh.fault);
  }
};

/// They order as the weights do, with those that are not finite on top.
template <class T>
struct WeightBits {
  MeshOf<T> mesh;

  ORDITO_HD u64 operator()(std::size_t face) const {
    return bit_cast<u64>(mesh.triangle(face).template weight<double>());
  }
};

template <class T, Mode kMode>
struct IsUnreachable {
  MeshOf<T> mesh;
  FacePicker<T, kMode> picker;

  ORDITO_HD u64 operator()(std::size_t face) const {
    return picker.can_pick(static_cast<u32>(face)) || WeightBits<T>{mesh}(face) == 0 ? 0 : 1;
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
      const u64 hash = mix(mix(i) + output.bits(i));
      d.fingerprint[0] += hash;
      d.fingerprint[1] += mix(~hash);
      if (output.bits(i) == reference.bits(i)) continue;
      d.moved_rows = 1;
      const double x = output[i];
      const double y = reference[i];
      if (is_nan(x) || is_nan(y)) continue;
      d.ulps = greater(d.ulps, output.steps(x, y));
      squares += (x - y) * (x - y);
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
  OutputView output;
  Range* ranges;
  bool first;

  ORDITO_HD u64 operator()(std::size_t i) const {
    const double x = output[i];
    const bool fresh = first || is_nan(ranges[i].low);
    const Range range = fresh ? Range{x, x} : Range{lesser(ranges[i].low, x), greater(ranges[i].high, x)};
    ranges[i] = range;
    return is_nan(range.low) ? 0 : output.steps(range.low, range.high);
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
