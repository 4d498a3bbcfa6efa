// Sums and determinants of doubles, in pairs of vectors.
#include "backends/cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd_doubles.cpp"
#include <hwy/foreach_target.h>
// Highway's own header comes after the one that repeats this file for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ordito::kernels::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<double, 8>;
using Doubles = hn::Vec<D>;
constexpr std::size_t kLanes = hn::MaxLanes(D());

/// Adds x to `sum` and returns what was lost.
HWY_INLINE Doubles keep(Doubles& sum, Doubles x) {
  const Doubles old = sum;
  sum = old + x;
  const Doubles x_part = sum - old;
  return (old - (sum - x_part)) + (x - x_part);
}

template <class Use>
HWY_INLINE void for_lanes(Doubles v, const Use& use) {
  HWY_ALIGN double lanes[kLanes];
  hn::Store(v, D(), lanes);
  for (const double lane : lanes) use(lane);
}

/// Adds nothing, and returns false, if two doubles for each lane do not hold its sum.
bool add_stretch(const double* values, std::size_t count, LongSum<double>::Wide& sum) {
  Doubles high[2] = {hn::Zero(D()), hn::Zero(D())};
  Doubles low[2] = {hn::Zero(D()), hn::Zero(D())};
  Doubles lost = hn::Zero(D());
  for (std::size_t i = 0; i < count; i += 2 * kLanes) {
    const Doubles first = keep(low[0], keep(high[0], hn::LoadU(D(), values + i)));
    const Doubles second = keep(low[1], keep(high[1], hn::LoadU(D(), values + i + kLanes)));
    lost = hn::Or(lost, hn::Or(first, second));
  }
  if (!hn::AllTrue(D(), hn::Eq(lost, hn::Zero(D())))) return false;
  for (const Doubles& part : {high[0], high[1], low[0], low[1]}) for_lanes(part, [&](double x) { sum.add(x); });
  return true;
}

void add_doubles(const double* values, std::size_t count, LongSum<double>::Wide& sum) {
  constexpr std::size_t kStretch = 2048;
  for (std::size_t first = 0; first < count; first += kStretch) {
    const std::size_t size = lesser(kStretch, count - first);
    const std::size_t whole = size - size % (2 * kLanes);
    for (std::size_t i = add_stretch(values + first, whole, sum) ? whole : 0; i < size; ++i) sum.add(values[first + i]);
  }
}

/// A sum of terms a (p q - r s) in two doubles. With u = 2^-53, a term is within 6 u^2 of its magnitude
/// |a| (|p q| + |r s|), and n of them are within (n + 4)^2 u^2 of the sum of those.
struct TermSums {
  Doubles high;
  Doubles low;
  Doubles magnitude;

  HWY_INLINE void add(Doubles a, Doubles p, Doubles q, Doubles r, Doubles s) {
    const Doubles plus = p * q;
    const Doubles minus = r * s;
    Doubles difference = plus;
    const Doubles rest = keep(difference, hn::Neg(minus)) + (hn::MulSub(p, q, plus) - hn::MulSub(r, s, minus));
    const Doubles term = a * difference;
    low = low + (keep(high, term) + hn::MulAdd(a, rest, hn::MulSub(a, difference, term)));
    // The constant stands for what a product may lose by underflow.
    magnitude = hn::MulAdd(hn::Abs(a), hn::Abs(plus) + hn::Abs(minus) + hn::Set(D(), 0x1p-900), magnitude);
  }
};

constexpr std::size_t kBatch = 64;

/// The nine coordinates of up to kBatch faces. Missing faces are all zero.
HWY_INLINE void gather(const MeshOf<double>& mesh, std::size_t begin, std::size_t end, double (&to)[9][kBatch]) {
  for (std::size_t i = 0; i < kBatch; ++i) {
    const TriangleOf<double> t = begin + i < end ? mesh.triangle(begin + i) : TriangleOf<double>{};
    const double all[9] = {t.a.x, t.a.y, t.a.z, t.b.x, t.b.y, t.b.z, t.c.x, t.c.y, t.c.z};
    ORDITO_UNROLL
    for (std::size_t k = 0; k < 9; ++k) to[k][i] = all[k];
  }
}

LongEstimate long_determinants(const MeshOf<double>& mesh, std::size_t begin, std::size_t end) {
  if (!HWY_NATIVE_FMA) return {{}, HUGE_VAL};
  constexpr std::size_t kStretch = 8 * kBatch;
  constexpr double kSteps = 3.0 * kStretch / kLanes + 8;
  LongEstimate estimate{};
  for (std::size_t first = begin; first < end; first += kStretch) {
    TermSums sums{hn::Zero(D()), hn::Zero(D()), hn::Set(D(), 0x1p-900)};
    for (std::size_t batch = first; batch < lesser(first + kStretch, end); batch += kBatch) {
      HWY_ALIGN double coordinates[9][kBatch];
      gather(mesh, batch, end, coordinates);
      for (std::size_t i = 0; i < kBatch; i += kLanes) {
        Doubles v[9];
        ORDITO_UNROLL
        for (std::size_t k = 0; k < 9; ++k) v[k] = hn::Load(D(), &coordinates[k][i]);
        sums.add(v[0], v[4], v[8], v[5], v[7]);
        sums.add(v[1], v[5], v[6], v[3], v[8]);
        sums.add(v[2], v[3], v[7], v[4], v[6]);
      }
    }
    for_lanes(sums.high, [&](double x) { estimate = estimate + LongEstimate{{x, 0, 0}, 0}; });
    for_lanes(sums.low, [&](double x) { estimate = estimate + LongEstimate{{0, x, 0}, 0}; });
    for_lanes(sums.magnitude, [&](double x) { estimate.dropped += x * (kSteps * kSteps * 0x1p-106); });
  }
  return estimate;
}

}  // namespace ordito::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ordito::kernels::simd {

HWY_EXPORT(add_doubles);
HWY_EXPORT(long_determinants);

void add_exactly(std::span<const double> values, LongSum<double>::Wide& sum) {
  HWY_DYNAMIC_DISPATCH(add_doubles)(values.data(), values.size(), sum);
}

LongEstimate long_determinants(const MeshOf<double>& mesh, std::size_t begin, std::size_t end) {
  return HWY_DYNAMIC_DISPATCH(long_determinants)(mesh, begin, end);
}

}  // namespace ordito::kernels::simd
#endif
