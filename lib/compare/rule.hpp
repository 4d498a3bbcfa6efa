// When two numbers count as the same, as close, or as different.
#pragma once

#include <bit>
#include <cmath>

#include "compare/comparison.hpp"
#include "data/scalar.hpp"

namespace ordito::compare {

/// The default tolerance, as a share of the scale.
constexpr double kDefaultShare = 1e-5;

/// Whether a decimal number is what printing some float32 to that many digits gives.
[[nodiscard]] bool is_printed_float(double x);

/// The type whose steps ULPs count: one of the floats, or an integer for steps of 1.
using Steps = Scalar;

[[nodiscard]] constexpr Steps steps_of(bool float32) { return float32 ? Steps::f32 : Steps::f64; }

/// The distance between neighbours of a type, at that size.
[[nodiscard]] double step_at(double size, Steps steps);

class Rule {
 public:
  /// For integers and labels.
  static Rule exact(Precision precision = Precision::integer);
  /// `scale` sets the default tolerance; without one, that is relative to each number.
  Rule(const Tolerance& tolerance, std::optional<double> scale, Steps steps);

  /// The same bits, but that every NaN is the same. -0 and +0 differ, by nothing.
  static bool same(double a, double b) {
    return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b) || (std::isnan(a) && std::isnan(b));
  }

  /// 0 for the same value, at most 1 within the tolerance, and infinite where no tolerance could help.
  [[nodiscard]] double excess(double a, double b) const { return same(a, b) ? 0 : excess_of_different(a, b); }

  /// A place on a line where values within the tolerance lie at most 1 apart. Searches use it; verdicts do not.
  [[nodiscard]] double key(double x) const;

  /// Adds one pair to `spread`. `place()` is asked only for a first difference.
  template <class Place>
  double measure(double a, double b, Spread& spread, const Place& place) const {
    ++spread.compared;
    if (scale_ > 0) spread.least_scale = std::min(spread.least_scale, scale_);
    const double size = excess(a, b);
    if (size == 0) return 0;
    if (spread.differing++ == 0) spread.first = describe(place(), a, b);
    if (size > 1 && spread.beyond++ == 0) spread.first_beyond = describe(place(), a, b);
    spread.excess = std::max(spread.excess, size);
    widen(a, b, spread);
    return size;
  }

  /// As `measure` for each pair under its own absolute limit, and several times as fast. This is the strictest of their
  /// rules. It declines, and adds nothing, where a place would have to
  /// be named, a value is not finite, or the tolerance is not absolute.
  [[nodiscard]] bool measure_all(std::span<const double> a, std::span<const double> b, std::span<const double> limits,
                                 Spread& spread) const;

  [[nodiscard]] double absolute() const { return absolute_; }

 private:
  Rule() = default;

  [[nodiscard]] double excess_of_different(double a, double b) const;
  [[nodiscard]] std::uint64_t ulps(double a, double b) const;
  [[nodiscard]] std::string describe(const std::string& place, double a, double b) const;
  void widen(double a, double b, Spread& spread) const;

  bool exact_ = false;
  bool label_ = false;
  Steps steps_ = Steps::f64;
  double scale_ = 0;
  double absolute_ = 0;
  double relative_ = 0;
  std::uint64_t ulps_ = 0;
  double key_rate_ = 1;
  double key_knee_ = 1;
};

}  // namespace ordito::compare
