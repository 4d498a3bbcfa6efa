// The float32 functions that CUDA has a fast form of, and the ways to evaluate them.
#pragma once

#include <array>
#include <span>

namespace ordito::kernels::math {

enum class Function { pow, exp, exp10, log, log2, log10, sin, cos, tan, div, sqrt, rsqrt };

enum class Variant {
  standard,   ///< The C library's function, or CUDA's precise one.
  intrinsic,  ///< What --use_fast_math compiles it to. Only a GPU has it.
  product,    ///< x * x, for a square.
};

constexpr auto names_of(Variant /*unused*/) { return std::array{"standard", "intrinsic", "product"}; }

constexpr bool is_available(Variant variant, bool on_cuda) { return on_cuda || variant != Variant::intrinsic; }

struct Request {
  Function function;
  Variant variant;
  std::span<const float> x;
  std::span<const float> y;  ///< As long as x. Functions of one argument ignore it.
  std::span<float> results;
};

void evaluate_on_host(const Request& request);
void evaluate_on_cuda(int ordinal, const Request& request);

// Evaluations a second after a warm-up, on one core or one whole GPU. The arguments are read from memory at run time.
[[nodiscard]] double host_throughput(const Request& request);
[[nodiscard]] double cuda_throughput(int ordinal, const Request& request);

}  // namespace ordito::kernels::math
