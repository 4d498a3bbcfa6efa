#pragma once

#include "data/model.hpp"

namespace ordito {

/// An array's values for comparing, in C order.
struct Array {
  std::vector<std::size_t> shape;
  Column column;
  /// Of 64-bit integers, what `column` lacks: a double holds only 53 bits. Empty if it lacks nothing.
  std::vector<double> remainders;
};

}  // namespace ordito
