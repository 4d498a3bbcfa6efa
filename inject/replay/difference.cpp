#include "replay/difference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "arith/random.hpp"

namespace ordito::replay {
namespace {

/// Calls `visit` with each pair of words that differ.
template <class Word, class Visit>
void for_differing(std::string_view a, std::string_view b, const Visit& visit) {
  for (std::size_t at = 0; at + sizeof(Word) <= a.size(); at += sizeof(Word)) {
    Word x = 0;
    Word y = 0;
    std::memcpy(&x, &a[at], sizeof x);
    std::memcpy(&y, &b[at], sizeof y);
    if (x != y) visit(x, y);
  }
}

bool is_small_integer(std::uint32_t word) { return word + (1U << 24) < 1U << 25; }

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const double size =
      exponent == 31 ? HUGE_VAL : std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 == 0 ? size : -size;
}

double from_bfloat(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// Integers read as floats are mostly tiny, and the low half of a double is anything. Data is seldom either.
template <class Word, class Read>
double noise_as(std::string_view a, std::string_view b, double least_scale, const Read& read) {
  constexpr double kLargestScale = 1e15;
  double gap = 0;
  double scale = 0;
  for_differing<Word>(a, b, [&](Word x, Word y) {
    const double first = read(x);
    const double second = read(y);
    gap = std::isfinite(first) && std::isfinite(second) ? std::max(gap, std::abs(first - second)) : HUGE_VAL;
    scale = std::max({scale, std::abs(first), std::abs(second)});
  });
  return scale >= least_scale && scale <= kLargestScale ? gap / scale : HUGE_VAL;
}

}  // namespace

Difference classify(std::string_view a, std::string_view b) {
  Difference found{Kind::reordered};
  std::uint64_t balance = 0;
  bool are_integers = true;
  for_differing<std::uint32_t>(a, b, [&](std::uint32_t x, std::uint32_t y) {
    ++found.words;
    balance += kernels::mix(x) - kernels::mix(y);
    are_integers = are_integers && is_small_integer(x) && is_small_integer(y);
  });
  if (balance == 0) return found;
  const auto fits = [&](const char* type, double size, double most) {
    found = size <= most ? Difference{Kind::noise, found.words, type, size} : Difference{Kind::changed, found.words};
    return size <= most;
  };
  // About what a few thousand roundings add up to, and for the short types a few dozen.
  static_cast<void>(
      fits("float32", noise_as<std::uint32_t>(a, b, 1e-25, std::bit_cast<float, std::uint32_t>), 1e-4) ||
      fits("float64", noise_as<std::uint64_t>(a, b, 1e-100, std::bit_cast<double, std::uint64_t>), 1e-11) ||
      (!are_integers && (fits("float16", noise_as<std::uint16_t>(a, b, 1e-3, from_half), 0.02) ||
                         fits("bfloat16", noise_as<std::uint16_t>(a, b, 1e-20, from_bfloat), 0.1))));
  found.are_counts = are_integers;
  return found;
}

}  // namespace ordito::replay
