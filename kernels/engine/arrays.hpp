// Sums and group sums of arrays of any element type and layout, as the C interface describes them.
#pragma once

#include <ordito/ordito.h>

#include <functional>
#include <ordito/cuda.hpp>

namespace ordito::kernels {

struct BadIndex : Error {
  using Error::Error;
};

struct OutOfMemory : Error {
  using Error::Error;
};

/// Its shapes and types have been checked.
struct ArrayJob {
  ordito_array values;
  std::optional<ordito_array> index;  ///< None for the sum of all.
  ordito_array out;
  bool accumulate = false;
  bool validate = true;
};

/// Gives scratch that lasts until the stream has passed the call. If empty, the library keeps its own.
using Lender = std::function<void*(std::size_t bytes)>;

void run_on_host(const ArrayJob& job);
void start_on_stream(const ArrayJob& job, cuda::Stream stream, const Lender& lender);

}  // namespace ordito::kernels
