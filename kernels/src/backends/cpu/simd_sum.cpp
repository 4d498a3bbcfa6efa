#include "backends/cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd_sum.cpp"
#include <hwy/foreach_target.h>
// Highway's own header comes after the one that repeats this file for each target.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ordito::kernels::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Partial sums of an ordinary sum: enough to hide the latency of the widest target's additions.
constexpr std::size_t kSumLanes = 64;

/// A float64 sum of 2^10 floats is exact if their exponents are within 53 - 24 - 10 of each other.
constexpr std::size_t kStretch = 1024;
constexpr int kExactSpread = 19;

/// Asks for the line that is a page ahead, where the processor's own prefetcher does not look. It cannot fault.
HWY_INLINE void prefetch(const float* values) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the array, where no pointer may be formed.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(values) + 4096));
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

float ordinary_sum(const float* values, std::size_t count) {
  const hn::CappedTag<float, 16> d;
  HWY_ALIGN float lanes[kSumLanes] = {};
  std::size_t i = 0;
  for (; i + kSumLanes <= count; i += kSumLanes) {
    ORDITO_UNROLL
    for (std::size_t k = 0; k < kSumLanes; k += hn::MaxLanes(d)) {
      if (k % 16 == 0) prefetch(values + i + k);
      hn::Store(hn::Add(hn::Load(d, lanes + k), hn::LoadU(d, values + i + k)), d, lanes + k);
    }
  }
  for (std::size_t k = 0; i + k < count; ++k) lanes[k] += values[i + k];
  for (std::size_t half = kSumLanes / 2; half > 0; half /= 2) {
    for (std::size_t k = 0; k < half; ++k) lanes[k] += lanes[k + half];
  }
  return lanes[0];
}

/// Adds kStretch values in float64, and returns false if that may have rounded.
bool sum_stretch(const float* values, double& sum) {
  const hn::CappedTag<float, 16> df;
  const hn::RebindToUnsigned<decltype(df)> du;
  const hn::CappedTag<double, 8> dd;
  const hn::Rebind<float, decltype(dd)> dh;
  constexpr std::size_t kHalf = hn::MaxLanes(dd);
  auto largest = hn::Zero(du);
  auto least = hn::Set(du, ~0U);
  hn::Vec<decltype(dd)> part[4] = {hn::Zero(dd), hn::Zero(dd), hn::Zero(dd), hn::Zero(dd)};
  for (std::size_t i = 0; i < kStretch; i += 4 * kHalf) {
    ORDITO_UNROLL
    for (std::size_t k = 0; k < 4; ++k) {
      part[k] = hn::Add(part[k], hn::PromoteTo(dd, hn::LoadU(dh, values + i + k * kHalf)));
    }
    ORDITO_UNROLL
    for (std::size_t k = 0; k < 4 * kHalf; k += hn::MaxLanes(df)) {
      if (k % 16 == 0) prefetch(values + i + k);
      const auto magnitude = hn::BitCast(du, hn::Abs(hn::LoadU(df, values + i + k)));
      largest = hn::Max(largest, magnitude);
      least = hn::Min(least, hn::Sub(magnitude, hn::Set(du, 1)));  // Zeros wrap, and drop out.
    }
  }
  sum = hn::GetLane(hn::SumOfLanes(dd, hn::Add(hn::Add(part[0], part[1]), hn::Add(part[2], part[3]))));
  const auto top = static_cast<int>(hn::GetLane(hn::MaxOfLanes(du, largest)) >> 23);
  const auto bottom = static_cast<int>(hn::GetLane(hn::MinOfLanes(du, least)) >> 23);
  return top - bottom <= kExactSpread;
}

/// Adds up to kStretch values of any size, in float64 bins of 16 exponents each.
void add_by_exponent(const float* values, std::size_t count, FloatSum& sum) {
  double bins[4][16] = {};
  for (std::size_t i = 0; i < count; ++i) bins[i % 4][biased_exponent(values[i]) / 16] += values[i];
  for (std::size_t k = 0; k < 16; ++k) sum.add((bins[0][k] + bins[1][k]) + (bins[2][k] + bins[3][k]));
}

void add_exactly(const float* values, std::size_t count, FloatSum& sum) {
  for (std::size_t i = 0; i < count; i += kStretch) {
    if (double part = 0; count - i >= kStretch && sum_stretch(values + i, part)) {
      sum.add(part);
    } else {
      add_by_exponent(values + i, lesser(kStretch, count - i), sum);
    }
  }
}

}  // namespace ordito::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ordito::kernels::simd {

HWY_EXPORT(target_name);
HWY_EXPORT(ordinary_sum);
HWY_EXPORT(add_exactly);

const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

float ordinary_sum(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(ordinary_sum)(values.data(), values.size());
}

void add_exactly(std::span<const float> values, FloatSum& sum) {
  HWY_DYNAMIC_DISPATCH(add_exactly)(values.data(), values.size(), sum);
}

}  // namespace ordito::kernels::simd
#endif
