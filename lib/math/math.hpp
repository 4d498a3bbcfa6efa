// `ordito math`: the host's, CUDA's and the fast form of a function, against each other and against MPFR.
#pragma once

#include "base/console.hpp"
#include "compare/comparison.hpp"
#include "math/functions.hpp"
#include "math/result.hpp"
#include "render/report.hpp"

namespace ordito::math {

struct Options {
  const MathFunction* function = nullptr;
  std::optional<std::vector<float>> at;  ///< X, or X and Y.
  std::optional<std::pair<float, float>> range;
  std::optional<float> second;  ///< The Y of a sweep.
  std::size_t points = 1'000'000;
  std::vector<hardware::DeviceId> devices;
  std::vector<Variant> variants;
  compare::Limits tolerance;
  bool warn_only = false;
};

[[nodiscard]] Result perform(const Options& options, Console& console);

[[nodiscard]] render::Document describe(const Result& result);
[[nodiscard]] render::Report report_of(const Result& result);

}  // namespace ordito::math
