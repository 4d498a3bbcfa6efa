// Six times the signed volume under one face, three ways: ordinary, with an error bound, and exact.
#pragma once

#include "arith/triangle.hpp"
#include "ordito/exact/detail/two_sum.hpp"

namespace ordito::kernels {

template <class T>
ORDITO_HD T ordinary_determinant(const TriangleOf<T>& t) {
  return dot(t.a, cross(t.b, t.c));
}

/// A float64 sum of determinants, and the same sum with every product made positive, which bounds its error.
struct VolumeEstimate {
  double sum;
  double magnitude;

  /// Uses det(a, b, c) = a . ((b - a) x (c - a)). Its products are of the face's size rather than of its distance from
  /// the origin, so little cancels and the bound stays tight.
  ORDITO_HD void add(const Triangle& t) {
    const auto a = convert<double>(t.a);
    const auto e = convert<double>(t.b) - a;
    const auto f = convert<double>(t.c) - a;
    add_term(a.x, e.y * f.z, e.z * f.y);
    add_term(a.y, e.z * f.x, e.x * f.z);
    add_term(a.z, e.x * f.y, e.y * f.x);
  }

  friend ORDITO_HD VolumeEstimate operator+(const VolumeEstimate& a, const VolumeEstimate& b) {
    return {a.sum + b.sum, a.magnitude + b.magnitude};
  }

  /// Writes the volume and returns true if every value within the error bound rounds to the same float.
  /// `additions` is at least the number of additions that any one term has passed through.
  ORDITO_HD bool decide(std::size_t additions, float& volume) const {
    // A product passes 5 roundings before it is added, and the ends of the interval 3 more. Each errs by at most 2^-53
    // of the magnitude. The spare roundings and the last factor cover second-order terms and the magnitude's own error.
    const double bound = magnitude * (static_cast<double>(additions + 12) * 0x1.001p-53);
    const auto low = static_cast<float>((sum - bound) * (1.0 / 6) + 0.0);
    const auto high = static_cast<float>((sum + bound) * (1.0 / 6) + 0.0);
    volume = low;
    return bits_of(low) == bits_of(high);
  }

 private:
  ORDITO_HD void add_term(double factor, double plus, double minus) {
    sum = multiply_add(factor, plus - minus, sum);
    magnitude = multiply_add(fabs(factor), fabs(plus) + fabs(minus), magnitude);
  }
};

/// The exact sum of determinants, as three doubles of falling size. What they cannot hold goes to `rest`.
struct ExactDeterminants {
  double level[3];

  template <class Rest>
  ORDITO_HD void add(const Triangle& t, Rest&& rest) {
    const auto a = convert<double>(t.a);
    const auto b = convert<double>(t.b);
    const auto c = convert<double>(t.c);
    add_product(a.x, b.y * c.z, rest);
    add_product(a.y, b.z * c.x, rest);
    add_product(a.z, b.x * c.y, rest);
    add_product(-a.x, b.z * c.y, rest);
    add_product(-a.y, b.x * c.z, rest);
    add_product(-a.z, b.y * c.x, rest);
  }

  template <class Rest>
  ORDITO_HD void flush(Rest&& rest) const {
    for (const double part : level) rest.add(part);
  }

 private:
  /// `pair`, a product of two floats, is exact. With the third float it has 72 bits, which two doubles hold.
  template <class Rest>
  ORDITO_HD void add_product(double factor, double pair, Rest& rest) {
    const double high = factor * pair;
    add_exactly(level[2], keep(level[1], keep(level[0], high)), rest);
    add_exactly(level[2], keep(level[1], fma(factor, pair, -high)), rest);
  }

  /// Adds x to `sum` and returns what was lost.
  static ORDITO_HD double keep(double& sum, double x) {
    const double old = sum;
    sum = old + x;
    return rounding_error(old, x, sum);
  }
};

}  // namespace ordito::kernels
