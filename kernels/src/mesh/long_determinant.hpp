// Six times the signed volume under a face of float64 vertices: nearly exact with an error bound, and exact.
#pragma once

#include "arith/triangle.hpp"
#include "ordito/exact/detail/elements.hpp"

namespace ordito::kernels {

/// Holds 2^35 products of three doubles: 6,294 bits of range and 35 of growth.
using LongProductSum = WideSum<200, -3222>;

/// Calls `use(a, b, c)` with the factors of each of the determinant's six terms.
template <class Use>
ORDITO_HD void for_products(const TriangleOf<double>& t, Use&& use) {
  use(t.a.x, t.b.y, t.c.z);
  use(t.a.y, t.b.z, t.c.x);
  use(t.a.z, t.b.x, t.c.y);
  use(-t.a.x, t.b.z, t.c.y);
  use(-t.a.y, t.b.x, t.c.z);
  use(-t.a.z, t.b.y, t.c.x);
}

/// a * b * c as four doubles of falling size, which is exact unless one of them overflows or underflows.
struct Product {
  ORDITO_HD Product(double a, double b, double c) {
    const double high = a * b;
    const double low = fma(a, b, -high);
    part[0] = high * c;
    part[1] = fma(high, c, -part[0]);
    part[2] = low * c;
    part[3] = fma(low, c, -part[2]);
  }

  double part[4];
};

/// Three doubles of falling size, and the magnitudes of what they have dropped.
struct LongEstimate {
  double level[3];
  double dropped;  ///< Not finite if there is no telling.

  ORDITO_HD void add(const TriangleOf<double>& t) {
    for_products(t, [&](double a, double b, double c) {
      if (!is_moderate(a) || !is_moderate(b) || !is_moderate(c)) dropped = HUGE_VAL;
      const Product product(a, b, c);
      add_from<0>(product.part[0]);
      add_from<1>(product.part[1]);
      add_from<1>(product.part[2]);
      add_from<2>(product.part[3]);
    });
  }

  friend ORDITO_HD LongEstimate operator+(LongEstimate a, const LongEstimate& b) {
    a.add_from<0>(b.level[0]);
    a.add_from<1>(b.level[1]);
    a.add_from<2>(b.level[2]);
    a.dropped += b.dropped;
    return a;
  }

  /// Writes the volume and returns true if every value within the error bound rounds to the same double.
  ORDITO_HD bool decide(double& volume) const {
    if (!is_finite(dropped)) return false;
    volume = rounded_with(2 * dropped);  // Twice, for the roundings of its own sum.
    return bit_cast<u64>(volume) == bit_cast<u64>(rounded_with(-2 * dropped));
  }

 private:
  static ORDITO_HD bool is_moderate(double x) { return x == 0 || (fabs(x) > 0x1p-280 && fabs(x) < 0x1p280); }

  template <int kFirst>
  ORDITO_HD void add_from(double x) {
    ORDITO_UNROLL
    for (int k = kFirst; k < 3; ++k) {
      const double old = level[k];
      level[k] = old + x;
      x = rounding_error(old, x, level[k]);
    }
    dropped += fabs(x);
  }

  [[nodiscard]] ORDITO_HD_COLD double rounded_with(double error) const {
    LongSum<double> sum{};
    for (const double part : level) sum.add(part);
    sum.add(error);
    return sum.wide.round<6, double>();
  }
};

/// Multiplies the coordinates' integers, which can neither overflow nor underflow. No other thread may see `sum`.
ORDITO_HD void add_determinant(const TriangleOf<double>& t, LongProductSum& sum) {
  for_products(t, [&](double a, double b, double c) {
    const Parts<double> x(a), y(b), z(c);
    const Product product(static_cast<double>(x.integer), static_cast<double>(y.integer),
                          static_cast<double>(z.integer));
    for (const double part : product.part) {
      Parts<double> term(part);
      term.exponent += x.exponent + y.exponent + z.exponent;
      const Digits digits = digits_of<LongProductSum::kUnit>(term);
      for (int i = 0; i < 3; ++i) sum.limb[digits.first + i] += digits.digit[i];
    }
  });
}

}  // namespace ordito::kernels
