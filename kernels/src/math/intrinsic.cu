// Compiled with --use_fast_math, as a user's fast build is: subnormals are flushed, and sqrtf and rsqrtf approximate.
#include "math/kernels.cuh"

namespace ordito::kernels::math {
namespace {

template <Function F>
struct Intrinsic {
  static __device__ float call(float x, [[maybe_unused]] float y) {
    if constexpr (F == Function::pow) return __powf(x, y);
    if constexpr (F == Function::exp) return __expf(x);
    if constexpr (F == Function::exp10) return __exp10f(x);
    if constexpr (F == Function::log) return __logf(x);
    if constexpr (F == Function::log2) return __log2f(x);
    if constexpr (F == Function::log10) return __log10f(x);
    if constexpr (F == Function::sin) return __sinf(x);
    if constexpr (F == Function::cos) return __cosf(x);
    if constexpr (F == Function::tan) return __tanf(x);
    if constexpr (F == Function::div) return __fdividef(x, y);
    if constexpr (F == Function::sqrt) return sqrtf(x);
    if constexpr (F == Function::rsqrt) return rsqrtf(x);
  }
};

}  // namespace

void launch_intrinsic(Function function, DeviceArguments in, bool timed, float* results) {
  with_form<Intrinsic>(function, [&](auto form) { launch_form<decltype(form)>(in, timed, results); });
}

}  // namespace ordito::kernels::math
