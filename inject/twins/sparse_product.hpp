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
  /// A vector has one column.
  struct Dense {
    void* values;
    std::int64_t rows, columns, row_stride, column_stride;
  };

  const void* lines;  ///< Where each begins, if it is compressed. Otherwise the line of each entry.
  const void* indices;
  const void* values;
  Dense x, y;
  std::int64_t line_count, entries;
  Factor alpha, beta;
  int base;
  bool is_compressed, are_lines_wide, are_indices_wide;
  bool gathers;  ///< A line makes one row of y.
  bool conjugates;
  /// A line is summed by so many lanes for its columns, times so many for its entries. Both are powers of two.
  unsigned width, depth;
  unsigned each;   ///< The columns of a lane: 1 or 4.
  unsigned piece;  ///< A line with more entries is summed in pieces. It is 0 unless compressed lines gather.
};

}  // namespace ordito::atomics
