// What a quantity varies over. The default tolerance is a share of that, in every format.
#pragma once

#include "compare/rule.hpp"

namespace ordito::compare {

/// How a quantity's numbers were stored.
struct Storage {
  Steps steps = Steps::f64;
  bool is_decimal = false;  ///< Then their digits say what the steps are.
};

/// Takes the finite values of two sides, in any order. No-data values that both have, such as -9999 or 1e30, count
/// for nothing.
class Scale {
 public:
  void add(std::size_t side, double x) {
    insert(highs_[side], x);
    insert(lows_[side], -x);
  }
  void add(const Scale& other);
  /// Values between these two would change nothing.
  [[nodiscard]] std::array<double, 2> inner_bounds() const {
    return {-std::min(lows_[0].back(), lows_[1].back()), std::min(highs_[0].back(), highs_[1].back())};
  }

  [[nodiscard]] double magnitude() const { return core().magnitude; }
  [[nodiscard]] double range() const { return core().range; }
  /// For a Rule. It is the range, but never more than the magnitude, nor so little that one rounding is too much.
  [[nodiscard]] double value(Storage storage) const;
  /// The same if it were known not to vary.
  [[nodiscard]] double as_constant(Storage storage) const;

 private:
  using Extremes = std::array<double, 4>;  ///< Distinct, and falling. Lows are negated.
  static constexpr Extremes kNone{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};

  struct Core {
    double magnitude = 0;
    double range = 0;
  };

  static void insert(Extremes& extremes, double x) {
    if (!(x > extremes[3]) || x == extremes[0] || x == extremes[1] || x == extremes[2] || x == HUGE_VAL) return;
    extremes[3] = x;
    for (std::size_t i = 3; i > 0 && extremes[i] > extremes[i - 1]; --i) std::swap(extremes[i], extremes[i - 1]);
  }
  [[nodiscard]] Core core() const;
  [[nodiscard]] std::optional<Core> without(std::size_t highs, std::size_t lows) const;
  struct Rounding {
    double step;            ///< Of the type.
    double last_place = 0;  ///< Of printed digits.
  };

  [[nodiscard]] Rounding rounding_of(double magnitude, Storage storage) const;

  std::array<Extremes, 2> highs_{kNone, kNone};
  std::array<Extremes, 2> lows_{kNone, kNone};
};

/// For a number by itself. One that float32 could have given shows no offset, and has none: it is its own scale.
[[nodiscard]] std::optional<double> scale_of_one(double a, double b, bool is_decimal);

/// Whether an array of that name, with 2 or 3 columns, holds positions. They share the diagonal of their box.
[[nodiscard]] bool names_positions(std::string_view name);

}  // namespace ordito::compare
