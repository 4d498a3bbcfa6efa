// y = alpha A x + beta y for a sparse matrix, as the host hands it to the kernels.
#pragma once

#include <cstdint>

namespace ordito::atomics {

/// The entries lie in lines, which are the rows or the columns. `indices` has the place of each in its line.
struct SparseProduct {
  static constexpr unsigned kThreads = 256;
  static constexpr int kEntriesOfThread = 8;

  struct Factor {
    const void* on_device;  ///< Null if `parts` has the value.
    double parts[2];
  };

  const void* lines;  ///< Where each begins, if it is compressed. Otherwise the line of each entry.
  const void* indices;
  const void* values;
  const void* x;
  void* y;
  std::int64_t line_count, entries, y_size;
  Factor alpha, beta;
  int base;
  bool is_compressed, are_lines_wide, are_indices_wide;
  bool gathers;  ///< A line makes one element of y.
  bool conjugates;
};

}  // namespace ordito::atomics
