// The default tolerance is a share of a scale, which follows from a column's values alone, in every format.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "data/scalar.hpp"

namespace ordito::compare {

constexpr double kDefaultShare = 1e-5;
constexpr double kMostOfOwnSize = 0.01 / kDefaultShare;

/// The type whose steps ULPs count: one of the floats, or an integer for steps of 1.
using Steps = Scalar;

[[nodiscard]] constexpr Steps steps_of(bool float32) { return float32 ? Steps::f32 : Steps::f64; }

/// Whether a decimal number is what printing some float32 to that many digits gives.
[[nodiscard]] bool is_printed_float(double x);

/// The distance between neighbours of float32 at that size, or of float64 if that is the type.
[[nodiscard]] double step_at(double size, Steps steps);

struct Scale {
  double spread = 0;  ///< What any value has.
  double centre = 0;
  double reach = 0;  ///< A value has its own size, as far as that is within this or its distance from the centre.
  double floor = HUGE_VAL;  ///< Above this, the spread lets no value move by more than 1%.
  double ceiling = HUGE_VAL;

  [[nodiscard]] static Scale flat(double size) { return {size, 0, 0, HUGE_VAL, size}; }
  [[nodiscard]] double at(double x) const {
    const double shared = std::min(spread, std::max(floor, kMostOfOwnSize * std::abs(x)));
    return std::min(ceiling, std::max(shared, std::min(std::abs(x), std::max(std::abs(x - centre), reach))));
  }
  [[nodiscard]] double usual() const { return at(centre); }
};

/// Finite values from all over a column of two sides.
class Sample {
 public:
  /// `value(side, i)` is for i below that side's count. The more `columns` there are, the fewer are taken from each.
  template <class Value>
  Sample(std::array<std::size_t, 2> counts, std::size_t columns, const Value& value) {
    constexpr double kGolden = 0.6180339887498949;  // Its multiples keep step with no grid.
    const std::size_t most = std::clamp<std::size_t>(32'768 / columns, 31, 511);
    is_partial_ = std::max(counts[0], counts[1]) > most;
    for (const std::size_t side : {0, 1}) {
      const auto count = static_cast<double>(counts[side]);
      sides_[side].reserve(std::min(counts[side], most));
      for (std::size_t i = 0; i < std::min(counts[side], most); ++i) {
        const double turns = kGolden * static_cast<double>(i);
        const double x =
            value(side, counts[side] <= most ? i : static_cast<std::size_t>((turns - std::floor(turns)) * count));
        if (std::isfinite(x)) sides_[side].push_back(x);
      }
      std::ranges::sort(sides_[side]);
    }
  }
  Sample(std::span<const double> a, std::span<const double> b, std::size_t columns = 1)
      : Sample({a.size(), b.size()}, columns, [&](std::size_t side, std::size_t i) { return (side == 0 ? a : b)[i]; }) {
  }

  /// For numbers from text. They are float32 only if their digits could hardly fit it by chance,
  [[nodiscard]] Steps steps() const;
  /// but small ones that fit it lose next to nothing if they are counted in its steps.
  [[nodiscard]] bool count_as_floats() const;

  /// `spread` is for the component of a vector, which has that of the whole.
  [[nodiscard]] Scale scale(Steps stored, double spread = 0) const;

  /// Of a box around the positions whose axes these are. Far ones count only if they are over a quarter.
  [[nodiscard]] static double diagonal(std::span<const Sample> axes);

 private:
  [[nodiscard]] bool all(const auto& holds) const {
    return std::ranges::all_of(sides_[0], holds) && std::ranges::all_of(sides_[1], holds);
  }

  std::array<std::vector<double>, 2> sides_;
  bool is_partial_ = false;
};

}  // namespace ordito::compare
