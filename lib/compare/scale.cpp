#include "compare/scale.hpp"

#include <fmt/format.h>

namespace ordito::compare {
namespace {

constexpr double kFewSteps = 4;
/// The scale of a constant stops here unless it is a float32, since a large one may be an offset, such as a date.
constexpr double kLargestConstant = 1000;

/// The worth of the last of the fewest digits that give x.
double last_place_of(double x) {
  const std::string text = fmt::format("{}", std::abs(x));
  const std::size_t letter = std::min(text.find('e'), text.size());
  const int decimals = static_cast<int>(letter - std::min(text.find('.'), letter - 1)) - 1;
  return std::pow(10.0, (letter < text.size() ? std::stoi(text.substr(letter + 1)) : 0) - decimals);
}

/// Each value counts once, so that zeros and no-data values need no rule.
Scale scale_of_side(std::vector<double> values, Steps steps, double last_place, double shared_spread) {
  constexpr std::size_t kCrowdOfValues = 8;
  values.erase(std::unique(values.begin(), values.end()), values.end());
  if (values.empty()) return {shared_spread};
  const auto middle = values.begin() + std::ssize(values) / 2;
  const double centre = *middle;
  const double range = values.back() - values.front();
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
  if (values.size() >= kCrowdOfValues) return {spread, centre, reach};
  // A few values may be of as many kinds, so a small one takes only rounding from the others.
  return {std::max(least, kFewSteps * step_at(std::min(range, 1.0), steps) / kDefaultShare), centre,
          std::max(reach, spread)};
}

}  // namespace

bool is_printed_float(double x) {
  const double gap = std::abs(static_cast<float>(x) - x);
  if (gap == 0 || !std::isfinite(x)) return true;
  if (!(gap > 1e-14 * std::abs(x) && gap < std::abs(x))) return false;
  // Printing moves a number by at most half of its last place, so x has no digits below twice the gap.
  const double units = x * std::pow(10.0, -std::ceil(std::log10(2 * gap) - 1e-6));
  return std::abs(units - std::round(units)) <= 1e-15 * std::abs(units);
}

double step_at(double size, Steps steps) {
  return size == 0 ? 0 : std::ldexp(1, std::ilogb(size) - (steps == Steps::f64 ? 52 : 23));
}

/// From 2^24 on, round numbers pass for floats too easily.
bool Sample::are_printed_floats() const {
  const auto is_float = [](double x) { return std::abs(x) < 0x1p24 && is_printed_float(x); };
  return std::ranges::all_of(sides_[0], is_float) && std::ranges::all_of(sides_[1], is_float);
}

Steps Sample::steps() const {
  const auto has_fraction = [](double x) { return x != std::floor(x); };
  return steps_of(are_printed_floats() &&
                  (std::ranges::any_of(sides_[0], has_fraction) || std::ranges::any_of(sides_[1], has_fraction)));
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
  const Scale a = scale_of_side(sides_[0], stored, last_place, spread);
  const Scale b = scale_of_side(sides_[1], stored, last_place, spread);
  return std::tuple(a.spread, a.reach, a.centre) < std::tuple(b.spread, b.reach, b.centre) ? b : a;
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
