#include "math/functions.hpp"

#include <mpfr.h>
#include <oneapi/tbb/parallel_for.h>

#include <cmath>
#include <map>
#include <numbers>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ordito::math {
namespace {

using kernels::math::Function;

int evaluate(Function function, mpfr_ptr out, mpfr_srcptr x, mpfr_srcptr y) {
  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  static const std::map<Function, Unary> kUnary{{Function::exp, mpfr_exp},     {Function::exp10, mpfr_exp10},
                                                {Function::log, mpfr_log},     {Function::log2, mpfr_log2},
                                                {Function::log10, mpfr_log10}, {Function::sin, mpfr_sin},
                                                {Function::cos, mpfr_cos},     {Function::tan, mpfr_tan},
                                                {Function::sqrt, mpfr_sqrt},   {Function::rsqrt, mpfr_rec_sqrt}};
  if (function == Function::pow) return mpfr_pow(out, x, y, MPFR_RNDN);
  if (function == Function::div) return mpfr_div(out, x, y, MPFR_RNDN);
  return kUnary.at(function)(out, x, MPFR_RNDN);
}

}  // namespace

const std::vector<MathFunction>& math_functions() {
  constexpr float kPi = std::numbers::pi_v<float>;
  static const std::vector<MathFunction> kAll{
      {"pow", Function::pow, "powf", "__powf", "4 ULPs", "none stated", 1, 10000, 2},
      {"exp", Function::exp, "expf", "__expf", "2 ULPs", "2 + floor(abs(1.173 x)) ULPs", -80, 80},
      {"exp10", Function::exp10, "exp10f", "__exp10f", "2 ULPs", "2 + floor(abs(2.97 x)) ULPs", -35, 35},
      {"log", Function::log, "logf", "__logf", "1 ULP", "absolute 2^-21.41 on [0.5, 2], else 3 ULPs", 0.001F, 1000},
      {"log2", Function::log2, "log2f", "__log2f", "1 ULP", "absolute 2^-22 on [0.5, 2], else 2 ULPs", 0.001F, 1000},
      {"log10", Function::log10, "log10f", "__log10f", "2 ULPs", "absolute 2^-24 on [0.5, 2], else 3 ULPs", 0.001F,
       1000},
      {"sin", Function::sin, "sinf", "__sinf", "2 ULPs", "absolute 2^-21.41 on [-pi, pi], else none", -kPi, kPi},
      {"cos", Function::cos, "cosf", "__cosf", "2 ULPs", "absolute 2^-21.19 on [-pi, pi], else none", -kPi, kPi},
      {"tan", Function::tan, "tanf", "__tanf", "4 ULPs", "none stated", -1.5F, 1.5F},
      {"div", Function::div, "x / y", "__fdividef", "0 ULPs", "2 ULPs for abs(y) in [2^-126, 2^126]", 1, 10000, 3},
      {"sqrt", Function::sqrt, "sqrtf", "fast sqrtf", "0 ULPs", "1 ULP", 0.001F, 1000},
      {"rsqrt", Function::rsqrt, "rsqrtf", "fast rsqrtf", "2 ULPs", "2 ULPs", 0.001F, 1000},
  };
  return kAll;
}

const MathFunction& math_function_named(const std::string& name) {
  const std::string wanted = lower_case(name);
  std::vector<std::string> names;
  for (const MathFunction& each : math_functions()) {
    if (wanted == each.name || wanted == each.standard_name || (wanted == "division" && each.function == Function::div))
      return each;
    names.emplace_back(each.name);
  }
  fail("there is no function {}; there are {}", excerpt(name), joined(names, ", "));
}

std::vector<float> correctly_rounded(Function function, std::span<const float> x, std::span<const float> y) {
  std::vector<float> results(x.size());
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, x.size(), 1024), [&](const auto& range) {
    MPFR_DECL_INIT(a, 24);
    MPFR_DECL_INIT(b, 24);
    MPFR_DECL_INIT(out, 24);
    // Float32's exponents, which MPFR keeps for each thread, so that a subnormal is rounded once.
    const std::pair outer{mpfr_get_emin(), mpfr_get_emax()};
    mpfr_set_emin(-148);
    mpfr_set_emax(128);
    for (std::size_t i = range.begin(); i < range.end(); ++i) {
      mpfr_set_flt(a, x[i], MPFR_RNDN);
      mpfr_set_flt(b, y[i], MPFR_RNDN);
      mpfr_subnormalize(out, evaluate(function, out, a, b), MPFR_RNDN);
      results[i] = mpfr_get_flt(out, MPFR_RNDN);
      // MPFR gives +infinity for -0, where IEEE 754 keeps the sign.
      if (function == Function::rsqrt && x[i] == 0) results[i] = std::copysign(results[i], x[i]);
    }
    mpfr_set_emin(outer.first);
    mpfr_set_emax(outer.second);
  });
  return results;
}

}  // namespace ordito::math
