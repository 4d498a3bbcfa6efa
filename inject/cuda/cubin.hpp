// What we must know of a module's machine code, which is an ELF file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ordito::cuda {

struct Cubin {
  struct Kernel {
    bool prints = false;
    bool uses_heap = false;        ///< It calls malloc or free, whose state cannot be put back.
    bool sets_conditions = false;  ///< Of its graph, so it runs only within one.
    bool drives_graphs = false;    ///< It launches one, or changes a node.
    bool adds_floats = false;      ///< Atomically, in its own code or in a function that it calls.
    std::size_t hash = 0;          ///< Of its instructions.
  };

  std::vector<std::string> variables;  ///< In global and constant memory, without the compiler's own constants.
  std::map<std::string, Kernel> kernels;
  std::vector<std::string> ptx;  ///< What it was assembled from, which it holds if it has line numbers.
  bool fuses = true;             ///< The assembler was allowed to fuse a product and a sum.
};

/// What cannot be read is left out. Its instructions are looked at only if their architecture is given.
[[nodiscard]] Cubin read_cubin(std::string_view bytes, int architecture = 0);

/// Of one that is known only by its start.
[[nodiscard]] std::size_t size_of_cubin(const char* start);
/// Whether these options of ptxas forbid that.
[[nodiscard]] bool forbids_fusing(std::string_view options);

}  // namespace ordito::cuda
