#include "compare/rule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ordito/exact/detail/float_bits.hpp"

namespace ordito::compare {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Spacing {
  int fraction_bits;
  int least_exponent;
};

Spacing spacing_of(Steps steps) {
  if (steps == Steps::f16) return {10, -14};
  if (steps == Steps::bf16) return {7, -126};
  if (steps == Steps::e4m3) return {3, -6};
  if (steps == Steps::e5m2) return {2, -14};
  if (steps == Steps::f32) return {23, -126};
  return steps == Steps::f64 ? Spacing{52, -1022} : Spacing{52, 52};
}

/// The place of a finite value among all those of its type. The bits of a double count those above the
/// least normal one, and a smaller value is lifted by that much first.
class Ranks {
 public:
  explicit Ranks(Spacing spacing)
      : shift_(52 - spacing.fraction_bits),
        least_(std::ldexp(1, spacing.least_exponent)),
        least_rank_(std::uint64_t{1} << spacing.fraction_bits) {}

  [[nodiscard]] std::uint64_t between(double a, double b) const {
    const std::uint64_t x = of_size(std::abs(a));
    const std::uint64_t y = of_size(std::abs(b));
    return std::signbit(a) != std::signbit(b) ? x + y : std::max(x, y) - std::min(x, y);
  }

 private:
  [[nodiscard]] std::uint64_t of_size(double size) const {
    const auto above_least = [&](double x) {
      return (std::bit_cast<std::uint64_t>(x) - std::bit_cast<std::uint64_t>(least_)) >> shift_;
    };
    return size < least_ ? above_least(size + least_) : above_least(size) + least_rank_;
  }

  int shift_;
  double least_;
  std::uint64_t least_rank_;
};

}  // namespace

Rule Rule::exact(Precision precision) {
  Rule rule;
  rule.exact_ = true;
  rule.label_ = precision == Precision::label;
  return rule;
}

Rule::Rule(const Limits& limits, const Scale& scale, Steps steps)
    : steps_(steps),
      is_default_(!limits.is_given()),
      scale_(is_default_ ? scale : Scale{}),
      usual_scale_(scale.usual()),
      absolute_(is_default_ ? kDefaultShare * usual_scale_ : limits.absolute.value_or(0)),
      relative_(is_default_ ? kDefaultShare : limits.relative.value_or(0)),
      ulps_(limits.ulps.value_or(0)) {
  // Keys grow by 1 over a step of floor + rate * |x - centre|, which is at least what any of the limits allows.
  const auto [bits, least] = spacing_of(steps);
  const auto count = static_cast<double>(ulps_);
  const double share = std::max({relative_, std::ldexp(count, -bits), 1e-9});
  key_rate_ = 1.01 * share / std::max(1 - share, 1e-6);
  key_knee_ = std::clamp((absolute_ + std::ldexp(count, least - bits)) / share, 1e-290, 1e290);
}

double Rule::key(double x) const {
  constexpr double kFarAway = 1e15;
  if (!std::isfinite(x)) return std::isnan(x) ? 2 * kFarAway : std::copysign(kFarAway, x);
  if (exact_) return 4 * x;
  x -= scale_.centre;
  const double size = std::abs(x);
  const double growth =
      size < key_knee_ ? std::log1p(size / key_knee_) : std::log(size + key_knee_) - std::log(key_knee_);
  return std::copysign(growth / key_rate_, x);
}

std::uint64_t Rule::ulps(double a, double b) const {
  if (steps_ == Steps::f32) return kernels::ulps_between(static_cast<float>(a), static_cast<float>(b));
  if (precision_of(steps_) == Precision::integer) return static_cast<std::uint64_t>(std::abs(a - b));
  static const Ranks kOfDoubles(spacing_of(Steps::f64));
  return (steps_ == Steps::f64 ? kOfDoubles : Ranks(spacing_of(steps_))).between(a, b);
}

bool Rule::measure_all(std::span<const double> a, std::span<const double> b, std::span<const double> limits,
                       Spread& spread) const {
  const Ranks ranks(spacing_of(steps_));
  Spread run;
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double gap = std::abs(a[i] - b[i]);
    sum += gap;
    run.differing += std::bit_cast<std::uint64_t>(a[i]) != std::bit_cast<std::uint64_t>(b[i]) ? 1 : 0;
    run.beyond += gap > limits[i] ? 1 : 0;
    run.excess = std::max(run.excess, gap / limits[i]);
    run.absolute = std::max(run.absolute, gap);
    run.largest_value = std::max(run.largest_value, std::abs(a[i]));
    run.relative = std::max(run.relative, gap / std::max(std::abs(a[i]), std::abs(b[i])));
    run.ulps = std::max(run.ulps, ranks.between(a[i], b[i]));
  }
  if (!std::isfinite(sum) || (run.differing > 0 && spread.differing == 0) || (run.beyond > 0 && spread.beyond == 0))
    return false;
  run.compared = a.size();
  run.excess = run.differing > 0 ? std::clamp(run.excess, std::numeric_limits<double>::min(), 1e300) : 0;
  spread.add(run);
  return true;
}

double Rule::excess_of_different(double a, double b) const {
  constexpr double kLeast = std::numeric_limits<double>::min();
  if (a == b) return kLeast;
  if (exact_ || !std::isfinite(a) || !std::isfinite(b)) return kInfinity;
  double size = std::abs(a - b) / limit(a, b);
  if (ulps_ > 0) size = std::min(size, static_cast<double>(ulps(a, b)) / static_cast<double>(ulps_));
  return std::clamp(size, kLeast, 1e300);
}

std::string Rule::describe(const std::string& place, double a, double b) const {
  if (label_) return place + " differs";
  const auto text = [&](double x) {
    const bool narrow = steps_ != Steps::f64 && static_cast<float>(x) == x;
    return narrow ? fmt::format("{}", static_cast<float>(x)) : fmt::format("{}", x);
  };
  return fmt::format("{}: {} against {}", place, text(a), text(b));
}

void Rule::widen(double a, double b, Spread& spread) const {
  if (a == b) return;
  if (exact_ || !std::isfinite(a) || !std::isfinite(b)) {
    ++spread.unbridgeable;
    return;
  }
  spread.absolute = std::max(spread.absolute, std::abs(a - b));
  spread.relative = std::max(spread.relative, std::abs(a - b) / std::max(std::abs(a), std::abs(b)));
  spread.ulps = std::max(spread.ulps, ulps(a, b));
}

}  // namespace ordito::compare
