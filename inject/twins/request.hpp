// What must be known of a loaded kernel to plan its twin. A trace asks too, to say what the cure would do.
#pragma once

#include "cuda/modules.hpp"
#include "twins/plan.hpp"

namespace ordito::atomics {

struct LoadedCode {
  LoadedCode(const cuda::Image& image, CUfunction function, int registers);

  Sources::Request request;
  int architecture;  ///< Of the machine code.
  std::vector<cuda::Code> code;
};

/// From a cubin or from PTX, into the current context.
[[nodiscard]] CUmodule loaded_module(const std::string& code);

/// By the driver, as a Sources::Assembler.
[[nodiscard]] std::string assembled(std::string ptx, int registers);

}  // namespace ordito::atomics
