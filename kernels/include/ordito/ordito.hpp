// Geometry and sums that give the same bits on every run, thread count and device.
//
// The functions here work on host memory, with all cores. <ordito/cuda.hpp> has the same ones for device memory.
// Every function may be called from several threads at once. Outputs must not overlap inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>

#define ORDITO_API __attribute__((visibility("default")))

namespace ordito {

/// Bad input, an absent device or a failed CUDA call. The message says which.
class ORDITO_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A triangle mesh that the caller owns.
struct Mesh {
  std::span<const float> vertices;      ///< x, y and z of each vertex; finite.
  std::span<const std::int32_t> faces;  ///< Three vertex numbers for each face, counted from 0.
};

/// Settings of one call.
struct Options {
  /// Overrides the scope's and the process's mode.
  std::optional<bool> deterministic = std::nullopt;
  /// Checks indices and coordinates; after an error the output is unspecified. Without it, bad input is undefined.
  bool validate = true;
};

/// The mode of the calling thread: its innermost scope's, or else the process's, which starts as on.
[[nodiscard]] ORDITO_API bool deterministic();

/// Sets the process's mode. With it off, operations are ordinary floating-point code.
ORDITO_API void set_deterministic(bool on);

/// Changes the mode of the calling thread, and restores it on leaving the scope.
class ORDITO_API DeterministicScope {
 public:
  explicit DeterministicScope(bool on);
  ~DeterministicScope();
  DeterministicScope(const DeterministicScope&) = delete;
  DeterministicScope& operator=(const DeterministicScope&) = delete;

 private:
  std::optional<bool> outer_;
};

/// The signed volume, exact and rounded once, however far the mesh is from the origin.
[[nodiscard]] ORDITO_API float volume(const Mesh& mesh, const Options& options = {});

/// The exact sum of the faces' float32 areas, rounded once.
[[nodiscard]] ORDITO_API float area(const Mesh& mesh, const Options& options = {});

/// Writes a third of the area of the faces around each vertex: one float a vertex.
ORDITO_API void vertex_areas(const Mesh& mesh, std::span<float> areas, const Options& options = {});

/// Writes area-weighted unit normals: three floats a vertex, zeros where the faces cancel.
ORDITO_API void normals(const Mesh& mesh, std::span<float> normals, const Options& options = {});

/// Fills `points`, three floats a sample, with area-weighted surface points. `faces` is empty or gets each sample's
/// face. A shorter call gives the first samples of a longer one. A mesh without area is refused.
ORDITO_API void sample(const Mesh& mesh, std::uint64_t seed, std::span<float> points,
                       std::span<std::int32_t> faces = {}, const Options& options = {});

/// The backward pass of `sample` with the same seed: `upstream` has three floats a sample, `gradient` three a vertex.
ORDITO_API void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const float> upstream,
                         std::span<float> gradient, const Options& options = {});

/// Adds `values` without intermediate rounding, then rounds once to nearest even. An empty span gives +0.
/// NaN and infinities propagate as in IEEE addition.
[[nodiscard]] ORDITO_API float sum(std::span<const float> values, const Options& options = {});

/// Overwrites row g of `sums` with the `sum` of the rows of `values` whose `index` is g.
/// Rows have `values.size() / index.size()` columns.
ORDITO_API void scatter(std::span<const float> values, std::span<const std::int32_t> index, std::span<float> sums,
                        const Options& options = {});

/// The mesh operations on float64 vertices, with float64 results. <ordito/typed.hpp> has sums of other types.
namespace f64 {

struct Mesh {
  std::span<const double> vertices;
  std::span<const std::int32_t> faces;
};

[[nodiscard]] ORDITO_API double volume(const Mesh& mesh, const Options& options = {});
[[nodiscard]] ORDITO_API double area(const Mesh& mesh, const Options& options = {});
ORDITO_API void vertex_areas(const Mesh& mesh, std::span<double> areas, const Options& options = {});
ORDITO_API void normals(const Mesh& mesh, std::span<double> normals, const Options& options = {});
ORDITO_API void sample(const Mesh& mesh, std::uint64_t seed, std::span<double> points,
                       std::span<std::int32_t> faces = {}, const Options& options = {});
ORDITO_API void gradient(const Mesh& mesh, std::uint64_t seed, std::span<const double> upstream,
                         std::span<double> gradient, const Options& options = {});

}  // namespace f64
}  // namespace ordito
