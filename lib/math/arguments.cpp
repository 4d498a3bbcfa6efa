#include "math/arguments.hpp"

#include <numbers>

#include "formats/scanner.hpp"
#include "ordito/exact/detail/float_bits.hpp"

namespace ordito::math {
namespace {

/// Half of the points are evenly spaced, and half evenly among the floats, which reaches the small magnitudes.
MathArguments sweep(float low, float high, std::size_t points) {
  if (!(low <= high) || std::isinf(low) || std::isinf(high)) fail("--range needs finite ends, the lower first");
  const kernels::i64 first = kernels::rank_of(low);
  const auto steps = static_cast<std::size_t>(kernels::rank_of(high) - first);
  MathArguments arguments;
  arguments.exhaustive = steps < points;
  const std::size_t last = arguments.exhaustive ? steps : std::max<std::size_t>(points / 2, 2) - 1;
  for (std::size_t i = 0; i <= last; ++i) {
    arguments.x.push_back(kernels::float_of_rank(first + static_cast<kernels::i64>(last == 0 ? 0 : i * steps / last)));
    const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(last + 1);
    if (!arguments.exhaustive) arguments.x.push_back(static_cast<float>(std::lerp(double{low}, double{high}, share)));
  }
  std::sort(arguments.x.begin(), arguments.x.end());
  return arguments;
}

/// Beside zeros, infinities, NaN, a negative and a subnormal.
std::vector<std::pair<float, float>> awkward_arguments(kernels::math::Function function) {
  using kernels::math::Function;
  if (function == Function::pow) return {{-2, 3}, {0, 0}, {1, NAN}, {1e-20F, 2}};
  if (function == Function::div) return {{1, 0}, {0, 0}, {1e38F, 2e38F}};
  if (function == Function::exp) return {{-100, 0}, {88.7F, 0}};
  if (function == Function::exp10) return {{-40, 0}, {38.5F, 0}};
  if (function == Function::log || function == Function::log2 || function == Function::log10) return {{1, 0}};
  if (function == Function::sin || function == Function::cos) return {{1e10F, 0}};
  if (function == Function::tan) return {{std::numbers::pi_v<float> / 2, 0}};
  return {};
}

}  // namespace

std::vector<float> parse_floats(std::string text, char separator, std::size_t least, std::size_t most,
                                const char* form) {
  const std::string typed = excerpt(text);
  const auto parts = static_cast<std::size_t>(std::count(text.begin(), text.end(), separator)) + 1;
  std::replace(text.begin(), text.end(), separator, ' ');
  std::vector<float> values;
  formats::Scanner scanner(text);
  while (scanner.has_word()) {
    try {
      values.push_back(scanner.real<float>("a value"));
    } catch (const Error&) {
      fail("expected {}, with a point for decimals; not {}", form, typed);
    }
  }
  if (values.size() != parts || parts < least || parts > most) fail("expected {}, not {}", form, typed);
  return values;
}

MathArguments chosen_arguments(const Options& options) {
  const MathFunction& function = *options.function;
  const bool binary = function.second != 0;
  if (options.at && options.range) fail("give --at or --range, not both; --y sets a sweep's second argument");
  if (options.second && !binary) fail("{} has one argument, so --y does not apply", function.name);
  if (const auto& at = options.at) {
    const bool needs_both = binary && !options.second;
    if (at->size() != (needs_both ? 2 : 1)) fail("--at: expected {}", needs_both ? "X,Y" : "one number");
    return {{at->front()}, {needs_both ? at->back() : options.second.value_or(0)}};
  }
  const auto [low, high] = options.range.value_or(std::pair{function.low, function.high});
  MathArguments arguments = sweep(low, high, options.points);
  arguments.y.assign(arguments.x.size(), options.second.value_or(function.second));
  return arguments;
}

MathArguments special_arguments(const MathFunction& function, float second) {
  MathArguments arguments{{0.0F, -0.0F, -2, 1e-40F, INFINITY, -INFINITY, NAN}, {}};
  arguments.y.assign(arguments.x.size(), second);
  for (const auto& [x, y] : awkward_arguments(function.function)) {
    arguments.x.push_back(x);
    arguments.y.push_back(y);
  }
  return arguments;
}

}  // namespace ordito::math
