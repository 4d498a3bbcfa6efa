// The inputs and outputs of one run of an operation. Pointers refer to the memory of the device that runs it.
#pragma once

#include <ordito/ordito.h>

#include <functional>
#include <optional>
#include <ordito/ordito.hpp>

#include "arith/triangle.hpp"
#include "sizes.hpp"

namespace ordito::kernels {

struct BadInput : Error {
  using Error::Error;
};

struct BadIndex : Error {
  using Error::Error;
};

struct PastLimit : Error {
  using Error::Error;
};

struct OutOfMemory : Error {
  using Error::Error;
};

/// Gives scratch that lasts until the stream has passed the call. If empty, the library keeps its own.
using ScratchAllocator = std::function<void*(std::size_t bytes)>;

/// Contiguous rows.
template <class T>
ordito_array matrix_of(const T* data, std::size_t rows, std::size_t columns) {
  const auto width = static_cast<std::int64_t>(columns);
  return {const_cast<T*>(data), kTypeOf<T>, static_cast<std::int64_t>(rows), width, width, 1};
}

/// The arguments of a sum or of group sums, in any type and layout. Their shapes and types have been checked.
struct Arrays {
  ordito_array values = {};
  std::optional<ordito_array> index = {};  ///< None for the sum of all.
  ordito_array out = {};
  bool accumulate = false;

  [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(values.rows * values.columns); }
  [[nodiscard]] std::size_t slots() const { return static_cast<std::size_t>(out.rows * out.columns); }
};

/// Contiguous ones, whose output is the job's. `sum` ignores the index.
template <class T>
Arrays dense_arrays(const T* values, const i32* index, std::size_t rows, std::size_t columns, std::size_t groups) {
  return {matrix_of(values, rows, columns), matrix_of(index, rows, 1), matrix_of<T>(nullptr, groups, columns)};
}

/// Values that lie in memory. Back ends load them as vectors.
template <class T>
struct Stored {
  const T* values;

  ORDITO_HD T operator()(std::size_t i) const { return values[i]; }
};

/// Whether the deterministic mode is off or on. It says nothing of the element type.
enum class Mode { ordinary, exact };

enum class Checking {
  none,
  waits,    ///< For the device, and throws for bad input.
  asserts,  ///< A bad index of an array fails the context of a GPU.
};

struct Job {
  struct Mesh {
    const void* vertices = nullptr;
    const i32* faces = nullptr;
    std::size_t vertex_count = 0;
    std::size_t face_count = 0;
    const i64* wide_faces = nullptr;            ///< In place of `faces`.
    const ordito_topology* topology = nullptr;  ///< If given, `faces` are its own.
  };

  Dtype dtype = Dtype::float32;
  bool on_arrays = false;
  Mesh mesh;
  Arrays arrays;
  u64 seed = 0;
  std::size_t samples = 0;
  const void* upstream = nullptr;  ///< For `gradient`. Null stands for the samples' own positions.
  Mode mode = Mode::exact;
  Checking checking = Checking::none;
  bool keeps_zeros = false;  ///< As ORDITO_KEEP_ZEROS.

  void* out = nullptr;
  i32* out_faces = nullptr;  ///< For `sample`; may be null.
  i32* fault = nullptr;      ///< If given, kernels set it when they meet input that is not valid.

  template <class T>
  [[nodiscard]] MeshOf<T> mesh_of() const {
    return {static_cast<const T*>(mesh.vertices), mesh.faces, mesh.vertex_count, mesh.face_count, fault};
  }

  [[nodiscard]] Arrays arrays_with_output() const {
    Arrays all = arrays;
    all.out.data = out;
    return all;
  }

  template <class T>
  [[nodiscard]] T* out_as() const {
    return static_cast<T*>(out);
  }
};

struct Shape {
  std::size_t rows = 1;
  std::size_t columns = 1;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
};

/// What the rest of the program knows of an operation.
struct Operation {
  const char* name;
  const char* summary;
  const char* rows;  ///< What a row of the output is, in the plural; empty for a single number.
  Shape (*shape)(const Job&);
  bool on_mesh = true;
  bool on_arrays = false;
  bool draws_samples = false;  ///< It uses the seed, and its result depends on the order of the faces.
  bool gives_points = false;   ///< Its rows are surface points, each with a face.
  bool needs_closed_mesh = false;
  bool by_default = false;  ///< `audit` runs it when --ops is not given.

  [[nodiscard]] constexpr bool is_scalar() const { return *rows == '\0'; }
};

}  // namespace ordito::kernels
