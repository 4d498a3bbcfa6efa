// One thing to audit: a mesh or a pair of arrays, on the host and on a device.
#pragma once

#include "audit/entry.hpp"
#include "audit/options.hpp"
#include "data/model.hpp"
#include "device.hpp"

namespace ordito::audit {

struct Input {
  std::string path;
  InputFacts facts;
  bool on_arrays = false;
  TriangleMesh mesh;
  Marks marks;  ///< Only if pictures are wanted.
  std::vector<float> values;
  kernels::Dtype dtype = kernels::Dtype::float32;
  std::vector<double> doubles;  ///< With float64, the vertices or values. The mesh then has only their shape.
  std::vector<std::int32_t> index;
  std::vector<std::size_t> row_shape;  ///< The dimensions of the values after the first.
  std::size_t rows = 0;
  std::size_t groups = 0;

  /// The vertices or values that the operations get.
  [[nodiscard]] std::span<const std::byte> numbers() const;
};

/// With `check_closed`, edges that keep it from having a volume are warned of.
[[nodiscard]] Input load_mesh_input(const std::string& path, const Options& options, bool check_closed);
[[nodiscard]] Input load_array_input(const Options& options, bool needs_index);

/// Bell-shaped values in uniform groups. Only integer arithmetic and one multiplication make them, so that they are the
/// same on every machine.
[[nodiscard]] Input random_input(std::size_t count, std::size_t groups, std::uint64_t seed,
                                 kernels::Dtype dtype = kernels::Dtype::float32);

/// An input in a device's memory, and a job that refers to it.
class Resident {
 public:
  Resident(kernels::Device& device, const Input& input);

  [[nodiscard]] const kernels::Job& job() const { return job_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  kernels::Memory floats_;
  kernels::Memory integers_;
  kernels::Job job_;
  std::size_t bytes_;
};

}  // namespace ordito::audit
