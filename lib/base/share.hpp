#pragma once

#include <cstddef>

namespace ordito {

/// One of several equal shares of a list, which take its items in turn.
struct Share {
  std::size_t index = 0;  ///< From 1.
  std::size_t count = 0;
};

}  // namespace ordito
