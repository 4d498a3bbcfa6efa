// Gives each kernel with floating-point adds a twin, in which they go to a shadow.
#pragma once

#include <functional>

#include "atomics/survey.hpp"

namespace ordito::atomics {

struct Rewritten {
  struct Kernel {
    std::string symbol;
    std::size_t arguments;
    Survey survey;
  };

  std::string ptx;
  std::vector<Kernel> kernels;  ///< Those with such adds. If there are none, the PTX is as it was.
};

/// `pieces_for` gives the PTX of pieces.cu that suits a target, with direct calls or those through a pointer.
[[nodiscard]] Rewritten rewrite(std::string_view ptx,
                                const std::function<std::string_view(int target, bool is_direct)>& pieces_for);

}  // namespace ordito::atomics
