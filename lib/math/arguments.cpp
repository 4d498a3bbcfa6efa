#include "math/arguments.hpp"

#include "arith/float_bits.hpp"
#include "formats/scanner.hpp"

namespace ordito::commands {
namespace {

std::vector<float> parse_floats(const char* flag, std::string text, char separator, std::size_t least, std::size_t most,
                                const char* form) {
  const std::string typed = text;
  const auto parts = static_cast<std::size_t>(std::count(text.begin(), text.end(), separator)) + 1;
  std::replace(text.begin(), text.end(), separator, ' ');
  return at_place(fmt::format("{} {}", flag, printable(typed)), [&] {
    std::vector<float> values;
    formats::Scanner scanner(text);
    while (scanner.has_word()) {
      try {
        values.push_back(scanner.real<float>("a value"));
      } catch (const Error&) {
        fail("expected {}, with a point for decimals", form);
      }
    }
    if (values.size() != parts || parts < least || parts > most) fail("expected {}", form);
    return values;
  });
}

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

}  // namespace

MathArguments chosen_arguments(const MathFunction& function, const MathOptions& options) {
  const bool binary = function.second != 0;
  if (!options.at.empty() && !options.range.empty())
    fail("give --at or --range, not both; --y sets a sweep's second argument");
  if (!options.second.empty() && !binary) fail("{} has one argument, so --y does not apply", function.name);
  std::optional<float> y;
  if (!options.second.empty()) y = parse_floats("--y", options.second, ',', 1, 1, "one number")[0];
  if (!options.at.empty()) {
    const std::size_t count = binary && !y ? 2 : 1;
    const std::vector<float> at =
        parse_floats("--at", options.at, ',', count, count, count == 2 ? "X,Y" : "one number");
    return {{at[0]}, {count == 2 ? at[1] : y.value_or(0)}};
  }
  std::vector<float> ends{function.low, function.high};
  if (!options.range.empty()) ends = parse_floats("--range", options.range, ':', 2, 2, "LOW:HIGH");
  MathArguments arguments = sweep(ends[0], ends[1], options.points);
  arguments.y.assign(arguments.x.size(), y.value_or(function.second));
  return arguments;
}

MathArguments special_arguments(const MathFunction& function, float second) {
  MathArguments arguments{{0.0F, -0.0F, -2, 1e-40F, INFINITY, -INFINITY, NAN}, {}};
  arguments.y.assign(arguments.x.size(), second);
  for (const auto& [x, y] : function.awkward) {
    arguments.x.push_back(x);
    arguments.y.push_back(y);
  }
  return arguments;
}

}  // namespace ordito::commands
