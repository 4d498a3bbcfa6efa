// What the cure makes of one kernel, from its image alone. It needs no GPU.
#pragma once

#include <deque>

#include "cuda/image.hpp"
#include "ptx/twin.hpp"

namespace ordito::atomics {

struct Plan {
  bool has_ptx = false;
  std::vector<std::string> notes;  ///< Which adds stay as they are, and why.
  std::string twin;                ///< Its PTX, or once it is assembled its cubin. Empty if it has none.
  /// The PTX was written for another GPU than the code that runs, so the twin must be checked against that.
  bool is_borrowed = false;
  bool adds_shared_memory = false;  ///< A few bytes of it.
  int most_threads = 0;             ///< Of a block, if the PTX bounds them.
  std::vector<ptx::Variable> variables;
  std::set<std::pair<std::size_t, std::size_t>> pointers;  ///< As in ptx::Analysis.

  [[nodiscard]] std::string saved() const;
  [[nodiscard]] static Plan restored(const std::string& bytes);
};

/// The PTX in some code of an image.
class Sources {
 public:
  /// Its machine code is for that architecture.
  Sources(const std::vector<cuda::Code>& code, int architecture);

  struct Request {
    std::string symbol;
    int device;  ///< The architectures of the GPU,
    int source;  ///< and of the PTX that the running code was made from.
    int newest_version;
    int registers;
  };
  [[nodiscard]] Plan plan_for(const Request& request) const;

 private:
  std::deque<ptx::Module> modules_;
  std::vector<bool> fuses_;
  std::set<std::string> adding_;  ///< The kernels whose machine code adds floats atomically.
};

}  // namespace ordito::atomics
