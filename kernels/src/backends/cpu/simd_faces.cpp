// Determinants and areas, for a vector of faces at a time.
#include "backends/cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd_faces.cpp"
#include <hwy/foreach_target.h>
// Highway's own header comes after the one that repeats this file for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ordito::kernels::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Faces in a step, and partial sums of the ordinary volume.
constexpr std::size_t kStep = 16;

using DF = hn::CappedTag<float, kStep>;
using DD = hn::CappedTag<double, kStep / 2>;
using Floats = hn::Vec<DF>;
using Doubles = hn::Vec<DD>;
constexpr std::size_t kFloats = hn::MaxLanes(DF());
constexpr std::size_t kDoubles = hn::MaxLanes(DD());

template <class V>
struct Points {
  V x, y, z;
};

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE Points<Floats> load_corner(const float* vertices, const i32* corners) {
  const auto p = load_row(vertices, static_cast<u32>(*corners));
  return {hn::Set(DF(), p.x), hn::Set(DF(), p.y), hn::Set(DF(), p.z)};
}

template <int Half>
HWY_INLINE Doubles widen(Floats v) {
  return hn::PromoteTo(DD(), v);
}

#else

/// Fills each 128-bit block with the vertex of every fourth face, and the float after it.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const float* vertices, const i32* corners) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, vertices + 3 * std::size_t{static_cast<u32>(*corners)});
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, vertices, corners + 3 * hn::MaxLanes(half)),
                       load_blocks(half, vertices, corners));
  }
}

/// One corner of kFloats faces, by whole-vertex loads and a transposition, which is faster than three gathers.
HWY_INLINE Points<Floats> load_corner(const float* vertices, const i32* corners) {
  const DF d;
  const Floats p0 = load_blocks(d, vertices, corners);
  const Floats p1 = load_blocks(d, vertices, corners + 3);
  const Floats p2 = load_blocks(d, vertices, corners + 6);
  const Floats p3 = load_blocks(d, vertices, corners + 9);
  const Floats xy02 = hn::InterleaveLower(d, p0, p2);
  const Floats xy13 = hn::InterleaveLower(d, p1, p3);
  return {hn::InterleaveLower(d, xy02, xy13), hn::InterleaveUpper(d, xy02, xy13),
          hn::InterleaveLower(d, hn::InterleaveUpper(d, p0, p2), hn::InterleaveUpper(d, p1, p3))};
}

template <int Half>
HWY_INLINE Doubles widen(Floats v) {
  const hn::Half<DF> half;
  return hn::PromoteTo(DD(), Half == 0 ? hn::LowerHalf(half, v) : hn::UpperHalf(half, v));
}

#endif

template <int Half>
HWY_INLINE Points<Doubles> widen(const Points<Floats>& p) {
  return {widen<Half>(p.x), widen<Half>(p.y), widen<Half>(p.z)};
}

/// Whether a step uses the last vertex, after which there is no fourth float to load.
HWY_INLINE bool uses_last_vertex(const MeshView& mesh, const i32* corners) {
  const hn::RebindToSigned<DF> d;
  auto largest = hn::Zero(d);
  ORDITO_UNROLL
  for (std::size_t k = 0; k < 3 * kStep; k += kFloats) largest = hn::Max(largest, hn::LoadU(d, corners + k));
  return !hn::AllFalse(d, hn::Eq(largest, hn::Set(d, static_cast<i32>(mesh.vertex_count - 1))));
}

/// Asks for a later step's indices, and for a few of a nearer one's vertices, which bring their neighbours along.
HWY_INLINE void prefetch(const MeshView& mesh, std::size_t face) {
  constexpr std::size_t kVerticesAhead = 128;
  constexpr std::size_t kIndicesAhead = 512;
  if (face + kIndicesAhead + kStep > mesh.face_count) return;
  const i32* corners = mesh.faces + 3 * (face + kVerticesAhead);
  for (std::size_t k = 0; k < 3 * kStep; k += 13)
    __builtin_prefetch(mesh.vertices + 3 * std::size_t{static_cast<u32>(corners[k])});
  for (std::size_t k = 0; k < 3 * kStep; k += 16) __builtin_prefetch(mesh.faces + 3 * (face + kIndicesAhead) + k);
}

/// A copy of a step's faces with room after it. Missing faces are all zero, and add nothing.
struct PaddedStep {
  float vertices[9 * kStep + 1];
  i32 corners[3 * kStep];

  HWY_NOINLINE void fill(const MeshView& mesh, const i32* from, std::size_t faces) {
    *this = {};
    for (std::size_t k = 0; k < 3 * kStep; ++k) {
      corners[k] = static_cast<i32>(k);
      if (k < 3 * faces) store_row(vertices, k, load_row(mesh.vertices, static_cast<u32>(from[k])));
    }
  }
};

/// Calls `sink.add(lane, a, b, c)` for each vector of faces; `lane` is the place of its first face in the step.
template <class Sink>
HWY_INLINE void add_faces(const MeshView& mesh, std::size_t begin, std::size_t end, Sink& sink) {
  PaddedStep padded;
  for (std::size_t face = begin; face < end; face += kStep) {
    const float* vertices = mesh.vertices;
    const i32* corners = mesh.faces + 3 * face;
    prefetch(mesh, face);
    if (HWY_UNLIKELY(end - face < kStep || uses_last_vertex(mesh, corners))) {
      padded.fill(mesh, corners, lesser(kStep, end - face));
      vertices = padded.vertices;
      corners = padded.corners;
    }
    for (std::size_t lane = 0; lane < kStep; lane += kFloats, corners += 3 * kFloats) {
      sink.add(lane, load_corner(vertices, corners), load_corner(vertices, corners + 1),
               load_corner(vertices, corners + 2));
    }
  }
}

struct OrdinarySink {
  HWY_ALIGN float lanes[kStep] = {};

  HWY_INLINE void add(std::size_t lane, const Points<Floats>& a, const Points<Floats>& b, const Points<Floats>& c) {
    const Floats det = (a.x * (b.y * c.z - b.z * c.y) + a.y * (b.z * c.x - b.x * c.z)) + a.z * (b.x * c.y - b.y * c.x);
    hn::Store(hn::Load(DF(), lanes + lane) + det, DF(), lanes + lane);
  }
};

/// Hands faces to a sink of doubles.
template <class Sink>
struct Widened {
  Sink sink;

  HWY_INLINE void add(std::size_t /*lane*/, const Points<Floats>& a, const Points<Floats>& b, const Points<Floats>& c) {
    sink.add(widen<0>(a), widen<0>(b), widen<0>(c));
    if constexpr (kFloats > kDoubles) sink.add(widen<1>(a), widen<1>(b), widen<1>(c));
  }
};

/// a . (b x c). Products of two floats are exact, so only the three terms' sizes count towards the error.
struct QuickSink {
  Doubles sum;
  Doubles squares;

  HWY_INLINE void add(const Points<Doubles>& a, const Points<Doubles>& b, const Points<Doubles>& c) {
    const Doubles x = a.x * hn::MulSub(b.y, c.z, b.z * c.y);
    const Doubles y = a.y * hn::MulSub(b.z, c.x, b.x * c.z);
    const Doubles z = a.z * hn::MulSub(b.x, c.y, b.y * c.x);
    sum = sum + ((x + y) + z);
    squares = squares + hn::MulAdd(x, x, hn::MulAdd(y, y, z * z));
  }
};

struct EstimateSink {
  Doubles sum;
  Doubles magnitude;

  /// The magnitude is |a|_1 (|e|^2 + |f|^2) / 2, which is at least the sum of the six products' sizes and needs few
  /// absolute values. The halving is left to the caller.
  HWY_INLINE void add(const Points<Doubles>& a, const Points<Doubles>& b, const Points<Doubles>& c) {
    const Points<Doubles> e{b.x - a.x, b.y - a.y, b.z - a.z};
    const Points<Doubles> f{c.x - a.x, c.y - a.y, c.z - a.z};
    Doubles det = a.x * hn::MulSub(e.y, f.z, e.z * f.y);
    det = hn::MulAdd(a.y, hn::MulSub(e.z, f.x, e.x * f.z), det);
    sum = sum + hn::MulAdd(a.z, hn::MulSub(e.x, f.y, e.y * f.x), det);
    Doubles squares = hn::MulAdd(e.x, e.x, hn::MulAdd(e.y, e.y, e.z * e.z));
    squares = hn::MulAdd(f.x, f.x, hn::MulAdd(f.y, f.y, hn::MulAdd(f.z, f.z, squares)));
    magnitude = hn::MulAdd(hn::Abs(a.x) + hn::Abs(a.y) + hn::Abs(a.z), squares, magnitude);
  }
};

HWY_NOINLINE void add_lanes(Doubles v, ProductSum& sum) {
  HWY_ALIGN double lanes[kDoubles];
  hn::Store(v, DD(), lanes);
  for (const double lane : lanes) sum.add(lane);
}

struct ExactSink {
  ProductSum& rest;
  Doubles level[3];

  HWY_INLINE void add(const Points<Doubles>& a, const Points<Doubles>& b, const Points<Doubles>& c) {
    add_product(a.x, b.y * c.z);
    add_product(a.y, b.z * c.x);
    add_product(a.z, b.x * c.y);
    add_product(hn::Neg(a.x), b.z * c.y);
    add_product(hn::Neg(a.y), b.x * c.z);
    add_product(hn::Neg(a.z), b.y * c.x);
  }

  /// Not every target has a fused multiply-add, so `pair` is split into halves whose products with a float are exact.
  HWY_INLINE void add_product(Doubles factor, Doubles pair) {
    const hn::RebindToUnsigned<DD> du;
    const Doubles high = hn::And(pair, hn::BitCast(DD(), hn::Set(du, ~u64{0} << 29)));
    spill(keep(level[2], keep(level[1], keep(level[0], factor * high))));
    spill(keep(level[2], keep(level[1], factor * (pair - high))));
  }

  static HWY_INLINE Doubles keep(Doubles& sum, Doubles x) {
    const Doubles old = sum;
    sum = old + x;
    const Doubles x_part = sum - old;
    return (old - (sum - x_part)) + (x - x_part);
  }

  HWY_INLINE void spill(Doubles lost) {
    if (HWY_UNLIKELY(!hn::AllTrue(DD(), hn::Eq(lost, hn::Zero(DD()))))) add_lanes(lost, rest);
  }
};

float ordinary_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  OrdinarySink sink;
  add_faces(mesh, begin, end, sink);
  float sum = 0;
  for (const float lane : sink.lanes) sum += lane;
  return sum;
}

VolumeEstimate quick_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  Widened<QuickSink> wide{{hn::Zero(DD()), hn::Zero(DD())}};
  add_faces(mesh, begin, end, wide);
  // The sizes of n terms add up to at most the root of n times their squares (Cauchy and Schwarz).
  const double squares = hn::GetLane(hn::SumOfLanes(DD(), wide.sink.squares));
  return {hn::GetLane(hn::SumOfLanes(DD(), wide.sink.sum)), sqrt(static_cast<double>(3 * (end - begin)) * squares)};
}

VolumeEstimate estimate_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  Widened<EstimateSink> wide{{hn::Zero(DD()), hn::Zero(DD())}};
  add_faces(mesh, begin, end, wide);
  return {hn::GetLane(hn::SumOfLanes(DD(), wide.sink.sum)), hn::GetLane(hn::SumOfLanes(DD(), wide.sink.magnitude)) / 2};
}

void add_determinants(const MeshView& mesh, std::size_t begin, std::size_t end, ProductSum& sum) {
  Widened<ExactSink> wide{{sum, {hn::Zero(DD()), hn::Zero(DD()), hn::Zero(DD())}}};
  add_faces(mesh, begin, end, wide);
  for (const Doubles& level : wide.sink.level) add_lanes(level, sum);
}

/// D is the vector in which the area is computed.
template <class D>
struct ThirdsSink {
  float* next;

  template <class V>
  HWY_INLINE void add(const Points<V>& a, const Points<V>& b, const Points<V>& c) {
    const Points<V> e{b.x - a.x, b.y - a.y, b.z - a.z};
    const Points<V> f{c.x - a.x, c.y - a.y, c.z - a.z};
    const Points<V> n{e.y * f.z - e.z * f.y, e.z * f.x - e.x * f.z, e.x * f.y - e.y * f.x};
    const V third = hn::Sqrt((n.x * n.x + n.y * n.y) + n.z * n.z) / hn::Set(D(), 6);
    HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
    hn::Store(third, D(), lanes);
    for (const auto lane : lanes) *next++ = static_cast<float>(lane);
  }

  HWY_INLINE void add(std::size_t /*lane*/, const Points<Floats>& a, const Points<Floats>& b, const Points<Floats>& c) {
    add(a, b, c);
  }
};

void ordinary_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds) {
  ThirdsSink<DF> sink{thirds};
  add_faces(mesh, begin, end, sink);
}

void exact_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds) {
  Widened<ThirdsSink<DD>> sink{{thirds}};
  add_faces(mesh, begin, end, sink);
}

}  // namespace ordito::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ordito::kernels::simd {

HWY_EXPORT(ordinary_determinants);
HWY_EXPORT(quick_determinants);
HWY_EXPORT(estimate_determinants);
HWY_EXPORT(add_determinants);
HWY_EXPORT(ordinary_thirds);
HWY_EXPORT(exact_thirds);

float ordinary_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  return HWY_DYNAMIC_DISPATCH(ordinary_determinants)(mesh, begin, end);
}

VolumeEstimate quick_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  return HWY_DYNAMIC_DISPATCH(quick_determinants)(mesh, begin, end);
}

VolumeEstimate estimate_determinants(const MeshView& mesh, std::size_t begin, std::size_t end) {
  return HWY_DYNAMIC_DISPATCH(estimate_determinants)(mesh, begin, end);
}

void add_determinants(const MeshView& mesh, std::size_t begin, std::size_t end, ProductSum& sum) {
  HWY_DYNAMIC_DISPATCH(add_determinants)(mesh, begin, end, sum);
}

void ordinary_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds) {
  HWY_DYNAMIC_DISPATCH(ordinary_thirds)(mesh, begin, end, thirds);
}

void exact_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds) {
  HWY_DYNAMIC_DISPATCH(exact_thirds)(mesh, begin, end, thirds);
}

}  // namespace ordito::kernels::simd
#endif
