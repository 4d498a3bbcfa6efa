#include "compare/scale.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace ordito::compare {
namespace {

constexpr double kFewSteps = 4;
constexpr double kLeastShare = 1e-11;
/// No offset makes a constant's tolerance wider than this, unless its type does.
constexpr double kMostForConstant = 0.01;

struct Digits {
  int significant;
  int decimals;
};

Digits digits_of(double x) {
  constexpr int kMostDigits = 17;
  for (int digits = 1;; ++digits) {
    const std::string text = fmt::format("{:.{}e}", x, digits - 1);
    if (digits == kMostDigits || std::strtod(text.c_str(), nullptr) == x)
      return {digits, digits - 1 - std::stoi(text.substr(text.find('e') + 1))};
  }
}

}  // namespace

void Scale::add(const Scale& other) {
  for (const std::size_t side : {0, 1}) {
    for (const double x : other.highs_[side]) add(side, x);
    for (const double x : other.lows_[side]) add(side, -x);
  }
}

/// None unless those that are left out are shared, and lie far from the rest.
std::optional<Scale::Core> Scale::without(std::size_t highs, std::size_t lows) const {
  constexpr double kLeastGap = 999;
  constexpr double kStrayGap = 100;
  Core core{0, -HUGE_VAL};
  for (const std::size_t side : {0, 1}) {
    const double range = highs_[side][highs] + lows_[side][lows];
    if (range < 0) continue;
    core = {std::max({core.magnitude, highs_[side][highs], lows_[side][lows]}), std::max(core.range, range)};
  }
  const auto are_strays = [&](const std::array<Extremes, 2>& ends, std::size_t count) {
    if (count == 0) return true;
    const double gap = ends[0][count - 1] - std::max(ends[0][count], ends[1][count]);
    return std::equal(ends[0].begin(), ends[0].begin() + count, ends[1].begin()) && gap >= kLeastGap &&
           gap > kStrayGap * core.range;
  };
  return core.range >= 0 && are_strays(highs_, highs) && are_strays(lows_, lows) ? std::optional(core) : std::nullopt;
}

Scale::Core Scale::core() const {
  Core best = without(0, 0).value_or(Core{});
  for (std::size_t highs = 0; highs < kNone.size(); ++highs) {
    for (std::size_t lows = 0; lows < kNone.size(); ++lows) {
      if (const std::optional<Core> core = without(highs, lows); core && core->range < best.range) best = *core;
    }
  }
  return best;
}

/// The last printed place may flip. Round numbers show neither their places nor their type.
Scale::Rounding Scale::rounding_of(double magnitude, Storage storage) const {
  if (!storage.is_decimal) return {step_at(magnitude, storage.steps)};
  constexpr double kWholeFloats = 0x1p24;
  int decimals = 0;
  bool all_floats = magnitude < kWholeFloats;
  bool shows_float = false;
  for (const Extremes& extremes : {highs_[0], highs_[1], lows_[0], lows_[1]}) {
    for (const double x : extremes) {
      if (std::abs(x) > magnitude) continue;
      const Digits digits = digits_of(x);
      decimals = std::max(decimals, digits.decimals);
      all_floats = all_floats && is_printed_float(x);
      shows_float = shows_float || digits.significant >= (static_cast<float>(x) == x ? 11 : 8);
    }
  }
  return {step_at(magnitude, steps_of(all_floats && shows_float)), decimals >= 2 ? 1.5 * std::pow(10.0, -decimals) : 0};
}

double Scale::as_constant(Storage storage) const {
  const double size = magnitude();
  if (kDefaultShare * size <= kMostForConstant) return size;
  return std::min(size, std::max({kMostForConstant, kLeastShare * size, kFewSteps * rounding_of(size, storage).step}) /
                            kDefaultShare);
}

double Scale::value(Storage storage) const {
  constexpr double kStepsOfNoise = 64;
  const auto [magnitude, range] = core();
  if (range >= magnitude) return magnitude;
  const auto [step, last_place] = rounding_of(magnitude, storage);
  const double least = std::max(kFewSteps * step, last_place) / kDefaultShare;
  const bool varies = range > std::max({kLeastShare * magnitude, kStepsOfNoise * step, last_place});
  return std::min(magnitude, std::max(varies ? range : as_constant(storage), least));
}

std::optional<double> scale_of_one(double a, double b, bool is_decimal) {
  const auto is_float = [&](double x) { return is_decimal ? is_printed_float(x) : static_cast<float>(x) == x; };
  if (kDefaultShare * std::max(std::abs(a), std::abs(b)) <= kMostForConstant || (is_float(a) && is_float(b)))
    return std::nullopt;
  Scale scale;
  scale.add(0, a);
  scale.add(1, b);
  return scale.as_constant({});
}

bool names_positions(std::string_view name) {
  constexpr std::array kNames{"points", "vertices", "verts",       "positions", "position", "pos",
                              "xyz",    "nodes",    "coordinates", "coords",    "corners"};
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  std::string word = lower_case(name.substr(0, name.find(".npy")));
  word.resize(word.find_last_of(kLetters) + 1);
  return std::ranges::count(kNames, word.substr(word.find_last_not_of(kLetters) + 1)) > 0;
}

}  // namespace ordito::compare
