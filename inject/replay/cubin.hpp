// What a replay must know of a module's machine code, which is an ELF file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ordito::replay {

struct Cubin {
  struct Kernel {
    bool prints = false;
    bool uses_heap = false;  ///< It calls malloc or free, whose state cannot be put back.
  };

  std::vector<std::string> variables;  ///< In global and constant memory, without the compiler's own constants.
  std::map<std::string, Kernel> kernels;
};

/// What cannot be read is left out.
[[nodiscard]] Cubin read_cubin(std::string_view bytes);

}  // namespace ordito::replay
