// The inputs and outputs of one run of an operation. Pointers refer to the memory of the device that runs it.
#pragma once

#include "arith/triangle.hpp"
#include "sizes.hpp"

namespace ordito::kernels {

/// `rows` rows of `columns` values, and the group of each row.
struct ArrayView {
  const void* values = nullptr;
  const i32* index = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 1;
  std::size_t groups = 0;
};

/// Values that lie in memory. Back ends load them as vectors.
template <class T>
struct Stored {
  const T* values;

  ORDITO_HD T operator()(std::size_t i) const { return values[i]; }
};

/// Whether the deterministic mode is off or on. It says nothing of the element type.
enum class Mode { ordinary, exact };

struct Job {
  struct Mesh {
    const void* vertices = nullptr;
    const i32* faces = nullptr;
    std::size_t vertex_count = 0;
    std::size_t face_count = 0;
  };

  Dtype dtype = Dtype::float32;
  bool on_arrays = false;
  Mesh mesh;
  ArrayView arrays;
  u64 seed = 0;
  std::size_t samples = 0;
  const void* upstream = nullptr;  ///< For `gradient`. Null stands for the samples' own positions.
  Mode mode = Mode::exact;

  void* out = nullptr;
  i32* out_faces = nullptr;  ///< For `sample`; may be null.
  i32* fault = nullptr;      ///< If given, kernels on a GPU set it when they meet input that is not valid.

  template <class T>
  [[nodiscard]] MeshOf<T> mesh_of() const {
    return {static_cast<const T*>(mesh.vertices), mesh.faces, mesh.vertex_count, mesh.face_count, fault};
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
