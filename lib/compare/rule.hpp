// When two numbers count as the same, as close, or as different.
#pragma once

#include <bit>
#include <cmath>

#include "compare/comparison.hpp"
#include "compare/scale.hpp"

namespace ordito::compare {

class Rule {
 public:
  /// For integers and labels.
  static Rule exact(Precision precision = Precision::integer);
  Rule(const Limits& limits, const Scale& scale, Steps steps);
  /// For numbers from text.
  Rule(const Limits& limits, const Sample& sample)
      : Rule(limits, sample.scale(sample.steps()), steps_of(sample.count_as_floats())) {}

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
    spread.note_same(exact_ ? 0 : a);
    if (usual_scale_ > 0) spread.least_scale = std::min(spread.least_scale, usual_scale_);
    const double size = excess(a, b);
    if (size == 0) return 0;
    if (spread.differing++ == 0) spread.first = describe(place(), a, b);
    if (size > 1 && spread.beyond++ == 0) spread.first_beyond = describe(place(), a, b);
    spread.excess = std::max(spread.excess, size);
    widen(a, b, spread);
    return size;
  }

  /// As `measure` for each pair under its own limit, and several times as fast. It declines, and adds nothing, where a
  /// place would have to be named or a value is not finite.
  [[nodiscard]] bool measure_all(std::span<const double> a, std::span<const double> b, std::span<const double> limits,
                                 Spread& spread) const;

  /// Whether `limit` is all of the tolerance.
  [[nodiscard]] bool has_limit() const { return !exact_ && ulps_ == 0; }
  [[nodiscard]] double limit(double a, double b) const {
    if (is_default_) return kDefaultShare * std::min(scale_.at(a), scale_.at(b));
    // Rounded up, so that the relative difference which a report gives does pass.
    return std::max(absolute_, (1 + 0x1p-51) * relative_ * std::max(std::abs(a), std::abs(b)));
  }

  [[nodiscard]] bool is_default() const { return is_default_; }
  [[nodiscard]] Steps steps() const { return steps_; }
  [[nodiscard]] double usual_scale() const { return usual_scale_; }

 private:
  Rule() = default;

  [[nodiscard]] double excess_of_different(double a, double b) const;
  [[nodiscard]] std::uint64_t ulps(double a, double b) const;
  [[nodiscard]] std::string describe(const std::string& place, double a, double b) const;
  void widen(double a, double b, Spread& spread) const;

  bool exact_ = false;
  bool label_ = false;
  Steps steps_ = Steps::f64;
  bool is_default_ = false;
  Scale scale_;
  double usual_scale_ = 0;
  double absolute_ = 0;
  double relative_ = 0;
  std::uint64_t ulps_ = 0;
  double key_rate_ = 1;
  double key_knee_ = 1;
};

}  // namespace ordito::compare
