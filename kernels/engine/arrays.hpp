// Sums and group sums of arrays of any element type and layout, as the C interface describes them.
#pragma once

#include <ordito/ordito.h>

#include <functional>
#include <ordito/cuda.hpp>

namespace ordito::kernels {

struct BadInput : Error {
  using Error::Error;
};

struct BadIndex : Error {
  using Error::Error;
};

struct OutOfMemory : Error {
  using Error::Error;
};

/// Contiguous rows of floats, doubles or 32-bit integers.
template <class T>
ordito_array matrix_of(const T* data, std::size_t rows, std::size_t columns) {
  const ordito_type type = std::is_integral_v<T> ? ORDITO_INT32 : sizeof(T) == 8 ? ORDITO_FLOAT64 : ORDITO_FLOAT32;
  const auto width = static_cast<std::int64_t>(columns);
  return {const_cast<T*>(data), type, static_cast<std::int64_t>(rows), width, width, 1};
}

/// Its shapes and types have been checked.
struct ArrayJob {
  ordito_array values;
  std::optional<ordito_array> index;  ///< None for the sum of all.
  ordito_array out;
  bool accumulate = false;
  bool validate = true;
  bool asserts = false;  ///< In place of validating, a bad index fails the context.
};

/// Gives scratch that lasts until the stream has passed the call. If empty, the library keeps its own.
using Lender = std::function<void*(std::size_t bytes)>;

void run_on_host(const ArrayJob& job);
void start_on_stream(const ArrayJob& job, cuda::Stream stream, const Lender& lender);

}  // namespace ordito::kernels
