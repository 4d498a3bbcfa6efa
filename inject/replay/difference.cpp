#include "replay/difference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "arith/random.hpp"

namespace ordito::replay {
namespace {

bool is_small_integer(std::uint32_t word) { return word + (1U << 24) < 1U << 25; }

double from_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const double size =
      exponent == 31 ? HUGE_VAL : std::ldexp((bits & 1023) + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  return bits >> 15 == 0 ? size : -size;
}

template <class Word>
Word word_at(const char* at) {
  Word word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

constexpr FloatType kHalf{"float16", 2, 0.02, [](const char* at) { return from_half(word_at<std::uint16_t>(at)); }};
constexpr FloatType kBfloat{"bfloat16", 2, 0.1, [](const char* at) -> double {
                              return std::bit_cast<float>(std::uint32_t{word_at<std::uint16_t>(at)} << 16);
                            }};
constexpr FloatType kFloat{"float32", 4, 1e-4, [](const char* at) -> double { return word_at<float>(at); }};
constexpr FloatType kDouble{"float64", 8, 1e-11, word_at<double>};

/// Integers read as floats are mostly tiny, and the low half of a double is anything. Data is seldom either.
double noise_as(std::string_view a, std::string_view b, const FloatType& type, double least_scale) {
  constexpr double kLargestScale = 1e15;
  double gap = 0;
  double scale = 0;
  for (std::size_t at = 0; at + type.bytes <= a.size(); at += type.bytes) {
    if (std::memcmp(&a[at], &b[at], type.bytes) == 0) continue;
    const double first = type.read(&a[at]);
    const double second = type.read(&b[at]);
    gap = std::isfinite(first) && std::isfinite(second) ? std::max(gap, std::abs(first - second)) : HUGE_VAL;
    scale = std::max({scale, std::abs(first), std::abs(second)});
  }
  return scale >= least_scale && scale <= kLargestScale ? gap / scale : HUGE_VAL;
}

}  // namespace

const std::array<FloatType, 4>& float_types() {
  static constexpr std::array kAll{kHalf, kBfloat, kFloat, kDouble};
  return kAll;
}

Difference classify(std::string_view a, std::string_view b) {
  Difference found{Kind::reordered};
  std::uint64_t balance = 0;
  bool are_integers = true;
  for (std::size_t at = 0; at + 4 <= a.size(); at += 4) {
    const auto x = word_at<std::uint32_t>(&a[at]);
    const auto y = word_at<std::uint32_t>(&b[at]);
    if (x == y) continue;
    ++found.words;
    balance += kernels::mix(x) - kernels::mix(y);
    are_integers = are_integers && is_small_integer(x) && is_small_integer(y);
  }
  if (balance == 0) return found;
  const auto fits = [&](const FloatType& type, double least_scale) {
    const double size = noise_as(a, b, type, least_scale);
    found = size <= type.noise ? Difference{Kind::noise, found.words, type.name, size}
                               : Difference{Kind::changed, found.words};
    return size <= type.noise;
  };
  static_cast<void>(fits(kFloat, 1e-25) || fits(kDouble, 1e-100) ||
                    (!are_integers && (fits(kHalf, 1e-3) || fits(kBfloat, 1e-20))));
  found.are_counts = are_integers;
  return found;
}

}  // namespace ordito::replay
