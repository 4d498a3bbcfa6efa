// The CPU's inner loops, compiled by Highway for several instruction sets and chosen at run time.
// No result depends on the choice: ordinary sums keep a fixed number of lanes, and the others are exact or bounded.
#pragma once

#include <span>

#include "mesh/determinant.hpp"
#include "mesh/long_determinant.hpp"

namespace ordito::kernels::simd {

[[nodiscard]] const char* instruction_set();

[[nodiscard]] float ordinary_sum(std::span<const float> values);
void add_exactly(std::span<const float> values, FloatSum& sum);
void add_exactly(std::span<const double> values, LongSum<double>::Wide& sum);

// These add the determinants of the faces in [begin, end).
[[nodiscard]] float ordinary_determinants(const MeshView& mesh, std::size_t begin, std::size_t end);
// In both estimates a term passes through fewer than end - begin + 32 additions. The quick one has about half the
// arithmetic, and a bound that is looser by the ratio of a face's distance from the origin to its size.
[[nodiscard]] VolumeEstimate quick_determinants(const MeshView& mesh, std::size_t begin, std::size_t end);
[[nodiscard]] VolumeEstimate estimate_determinants(const MeshView& mesh, std::size_t begin, std::size_t end);
void add_determinants(const MeshView& mesh, std::size_t begin, std::size_t end, ProductSum& sum);
/// It decides nothing where the processor has no fused multiply-add.
[[nodiscard]] LongEstimate long_determinants(const MeshOf<double>& mesh, std::size_t begin, std::size_t end);

// These write a third of the area of each face in [begin, end). `thirds` has room up to a multiple of 16.
void ordinary_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds);
void exact_thirds(const MeshView& mesh, std::size_t begin, std::size_t end, float* thirds);

}  // namespace ordito::kernels::simd
