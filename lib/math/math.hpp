// `ordito math`: the host's, CUDA's and the fast form of a function, against each other and against MPFR.
#pragma once

#include "base/console.hpp"
#include "base/report.hpp"
#include "compare/comparison.hpp"

namespace ordito::commands {

struct MathOptions {
  std::string function;
  std::string at;      ///< X or X,Y
  std::string range;   ///< LOW:HIGH
  std::string second;  ///< The Y of a sweep.
  std::size_t points = 1'000'000;
  std::vector<std::string> devices;
  std::vector<std::string> variants;
  compare::Tolerance tolerance;
  bool warn_only = false;
};

[[nodiscard]] Report math(const MathOptions& options, Console& console);

}  // namespace ordito::commands
