// The standard form of each function, as the host's and the device's libraries name it.
#pragma once

#include "math_forms.hpp"
#include "ordito/exact/detail/host_device.hpp"

namespace ordito::kernels::math {

template <Function F>
struct Standard {
  static ORDITO_HD float call(float x, [[maybe_unused]] float y) {
    if constexpr (F == Function::pow) return powf(x, y);
    if constexpr (F == Function::exp) return expf(x);
    if constexpr (F == Function::exp10) return exp10f(x);
    if constexpr (F == Function::log) return logf(x);
    if constexpr (F == Function::log2) return log2f(x);
    if constexpr (F == Function::log10) return log10f(x);
    if constexpr (F == Function::sin) return sinf(x);
    if constexpr (F == Function::cos) return cosf(x);
    if constexpr (F == Function::tan) return tanf(x);
    if constexpr (F == Function::div) return x / y;
    if constexpr (F == Function::sqrt) return sqrtf(x);
    if constexpr (F == Function::rsqrt) return reciprocal_sqrt(x);
  }
};

struct Product {
  static ORDITO_HD float call(float x, float /*y*/) { return x * x; }
};

/// Gives `use(Form<function>{})`, so that the choice of function is made outside the loop that is timed.
template <template <Function> class Form, int Index = 0, class Use>
auto with_form(Function function, const Use& use) {
  constexpr auto kThis = static_cast<Function>(Index);
  if constexpr (kThis != Function::rsqrt) {
    if (function != kThis) return with_form<Form, Index + 1>(function, use);
  }
  return use(Form<kThis>{});
}

template <class Use>
auto with_precise_form(const Request& request, const Use& use) {
  return request.variant == Variant::product ? use(Product{}) : with_form<Standard>(request.function, use);
}

}  // namespace ordito::kernels::math
