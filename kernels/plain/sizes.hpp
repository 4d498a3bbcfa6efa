// The limits and the number types that readers share with the operations.
#pragma once

#include <array>
#include <cstddef>

namespace ordito::kernels {

/// Sizes past these are refused. They keep every sum's slot in 32 bits and every count of terms under 2^31.
constexpr std::size_t kMaxMeshElements = 700'000'000;
constexpr std::size_t kMaxSamples = 700'000'000;
constexpr std::size_t kMaxValues = 2'000'000'000;

/// The type of a job's vertices, values and output.
enum class Dtype { float32, float64 };

constexpr auto names_of(Dtype /*unused*/) { return std::array{"float32", "float64"}; }

/// Calls `use` with a value of that type.
template <class Use>
decltype(auto) with_dtype(Dtype dtype, const Use& use) {
  return dtype == Dtype::float64 ? use(0.0) : use(0.0F);
}

constexpr std::size_t size_of(Dtype dtype) { return dtype == Dtype::float64 ? sizeof(double) : sizeof(float); }

}  // namespace ordito::kernels
