#include "compare/scale.hpp"

#include <fmt/format.h>

namespace ordito::compare {
namespace {

constexpr double kFewSteps = 4;
/// The scale of a constant stops here unless it is a float32, since a large one may be an offset, such as a date.
constexpr double kLargestConstant = 1000;

/// To either side of 1. They span every gap that is_printed_float asks for.
constexpr int kDecades = 64;
const auto kPowersOfTen = [] {
  std::array<double, 2 * kDecades + 1> powers{};
  for (int exponent = -kDecades; double& power : powers) power = std::pow(10.0, exponent++);
  return powers;
}();

/// The worth of the last of the fewest digits that give x.
double last_place_of(double x) {
  const std::string text = fmt::format("{}", std::abs(x));
  const std::size_t letter = std::min(text.find('e'), text.size());
  const int decimals = static_cast<int>(letter - std::min(text.find('.'), letter - 1)) - 1;
  return std::pow(10.0, (letter < text.size() ? std::stoi(text.substr(letter + 1)) : 0) - decimals);
}

/// Each value counts once, with those that share its first digits, so that zeros and no-data values need no rule.
Scale scale_of_side(std::vector<double> values, Steps steps, double last_place, double shared_spread, bool is_partial) {
  constexpr std::size_t kCrowdOfValues = 8;
  const auto are_one = [](double x, double y) { return y - x <= 3e-8 * std::min(std::abs(x), kLargestConstant); };
  values.erase(std::unique(values.begin(), values.end(), are_one), values.end());
  if (values.empty()) return {shared_spread};
  const auto middle = values.begin() + std::ssize(values) / 2;
  const double centre = *middle;
  const double range = values.back() - values.front();
  // Among very many values a few come near zero by chance.
  const std::size_t few = std::min<std::size_t>(is_partial ? 4 : 0, values.size() - 1);
  const double clearance = values.front() > 0  ? values[few]
                           : values.back() < 0 ? -values[values.size() - 1 - few]
                                               : HUGE_VAL;
  // A zero has no size of its own, and takes the least of the others.
  double least = std::ranges::binary_search(values, 0.0) ? std::min(range, 1.0) : 0;
  for (double& x : values) {
    if (x != 0) least = std::min(least, std::abs(x));
    x = std::abs(x - centre);
  }
  std::ranges::nth_element(values, middle);
  const double spread = *middle;

  const double step = step_at(centre, steps);
  const double rounding =
      std::max(kFewSteps * step / kDefaultShare, std::min(last_place / kDefaultShare, kLargestConstant));
  if (shared_spread > 0) return {shared_spread, centre, rounding};
  const bool is_constant = spread <= std::max(64 * step, 1e-11 * std::abs(centre));
  const double reach = !is_constant ? rounding : steps == Steps::f64 ? std::max(rounding, kLargestConstant) : HUGE_VAL;
  const double floor = kFewSteps * step_at(std::min(range, 1.0), steps) / kDefaultShare;
  if (values.size() >= kCrowdOfValues) return {spread, centre, reach, std::max(floor, kMostOfOwnSize * clearance)};
  // A few values may be of as many kinds, so a small one takes only rounding from the others.
  return {std::max(least, floor), centre, std::max(reach, spread)};
}

}  // namespace

bool is_printed_float(double x) {
  const double gap = std::abs(static_cast<float>(x) - x);
  if (gap == 0 || !std::isfinite(x)) return true;
  if (!(gap > 1e-14 * std::abs(x) && gap < std::abs(x))) return false;
  // Printing moves a number by at most half of its last place, so x has no digits below twice the gap.
  const double least = 2 * gap * (1 - 2.3e-6);  // The gap is itself rounded.
  int place = static_cast<int>(std::ilogb(least) * std::log10(2.0) + kDecades + 1) - kDecades;
  place += kPowersOfTen[kDecades + place] < least ? 1 : 0;
  const double power = kPowersOfTen[kDecades + std::abs(place)];  // Exact up to 1e22.
  const double printed = place < 0 ? std::rint(x * power) / power : std::rint(x / power) * power;
  return std::abs(printed - x) <= (power > 1e22 ? 1e-15 * std::abs(x) : 0);
}

double step_at(double size, Steps steps) {
  return size == 0 ? 0 : std::ldexp(1, std::ilogb(size) - (steps == Steps::f64 ? 52 : 23));
}

Steps Sample::steps() const {
  if (!all([](double x) { return std::abs(x) < 0x1p24 && is_printed_float(x); })) return Steps::f64;
  for (const std::vector<double>& side : sides_) {
    double chance = 1;
    for (double previous = 0; const double x : side) {
      if (std::exchange(previous, x) == x || x == 0) continue;
      // Halves and quarters fit because people choose them.
      if (const double place = last_place_of(x); static_cast<float>(x) != x || place < 1e-11 * std::abs(x))
        chance *= std::min(1.0, place / step_at(x, Steps::f32));
      if (chance < 1e-4) return Steps::f32;
    }
  }
  return Steps::f64;
}

bool Sample::count_as_floats() const {
  return all([](double x) { return std::abs(x) <= kLargestConstant && is_printed_float(x); }) || steps() == Steps::f32;
}

Scale Sample::scale(Steps stored, double spread) const {
  constexpr std::size_t kLookedAt = 4;
  double last_place = HUGE_VAL;
  for (const std::vector<double>& side : sides_) {
    // It can only count where the values lie far from zero.
    if (side.empty() || side[side.size() / 4] * side[side.size() * 3 / 4] <= 0) last_place = 0;
    for (std::size_t i = side.size() / 2; last_place > 0 && i < std::min(side.size(), side.size() / 2 + kLookedAt); ++i)
      last_place = std::min(last_place, 1.5 * last_place_of(side[i]));
  }
  const Scale a = scale_of_side(sides_[0], stored, last_place, spread, is_partial_);
  const Scale b = scale_of_side(sides_[1], stored, last_place, spread, is_partial_);
  Scale scale = std::tuple(a.usual(), a.spread, a.centre) < std::tuple(b.usual(), b.spread, b.centre) ? b : a;
  scale.floor = std::min(a.floor, b.floor);
  // Ids and counts must match. Numbers that all end in 0 were only printed short, as 1.25e+08 is.
  if (spread == 0 && all([&](double x) { return x == std::floor(x) && step_at(x, stored) <= 1; }) &&
      !all([](double x) { return std::fmod(x, 10) == 0; }))
    scale.ceiling = 0.5 / kDefaultShare;
  return scale;
}

double Sample::diagonal(std::span<const Sample> axes) {
  std::array<double, 2> whole{};
  std::array<double, 2> middle{};
  for (const Sample& axis : axes) {
    for (const std::size_t side : {0, 1}) {
      const std::vector<double>& values = axis.sides_[side];
      if (values.empty()) continue;
      whole[side] = std::hypot(whole[side], values.back() - values.front());
      middle[side] =
          std::hypot(middle[side], values[values.size() - 1 - values.size() / 4] - values[values.size() / 4]);
    }
  }
  return std::min(std::ranges::max(whole), 4 * std::ranges::max(middle));
}

}  // namespace ordito::compare
