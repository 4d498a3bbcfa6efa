// What the cure makes of one kernel, from its image alone. It needs no GPU.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cuda/cubin.hpp"
#include "cuda/image.hpp"
#include "ptx/twin.hpp"

namespace ordito::atomics {

using protocol::Note;
using protocol::Reason;
using protocol::Refusal;

struct Plan {
  bool has_ptx = false;
  std::vector<Note> notes;  ///< Which adds stay as they are, and why.
  std::string twin;         ///< As it was assembled, or as PTX if it runs in rounds. Empty if it has none.
  /// The PTX was written for another GPU than the code that runs.
  bool is_borrowed = false;
  int shared_bytes = 0;    ///< That its sums add.
  bool has_sums = false;   ///< So it needs a rounding.
  bool has_order = false;  ///< That matters. If it has a twin, that runs in rounds.
  ptx::Rounds rounds;
  bool waits_for_other_work = false;
  int most_threads = 0;  ///< Of a block, if the PTX bounds them.
  std::vector<ptx::Variable> variables;
  ptx::Places pointers;  ///< As in ptx::Draft.

  [[nodiscard]] std::string saved() const;
  [[nodiscard]] static Plan restored(const std::string& bytes);
};

/// What a trace must know to hold a twin against its kernel.
struct Yardstick {
  unsigned summed = 0;    ///< A bit for each Type that the kernel's adds have,
  unsigned computed = 0;  ///< and for each that it works with at all.
  bool depends_on_order = false;
  ptx::Places states;  ///< As in ptx::Draft.
  unsigned state_bytes = 0;
  /// PTX of each ptx::Purpose, which takes the twin's arguments.
  std::string noting;
  std::string unsteady;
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
    std::string borrowing;        ///< As in protocol::kBorrowPtx.
    int registers_in_rounds = 0;  ///< If it is 0, atomics keep their own order.
    bool has_whole_warps = false;
    int shared_room = 0;  ///< As in ptx::TwinOptions.
  };
  /// From PTX to a cubin, with at most so many registers unless that is 0. It throws if it cannot.
  using Assembler = std::function<std::string(std::string ptx, int registers)>;

  [[nodiscard]] Plan plan_for(const Request& request, const Assembler& assemble) const;
  /// For a kernel that has a twin.
  [[nodiscard]] Yardstick yardstick_for(const Request& request) const;

 private:
  struct Piece {
    cuda::Code code;  ///< Its bytes are gone.
    std::map<std::string, cuda::Cubin::Kernel> kernels;
    std::deque<ptx::Module> modules = {};
  };

  /// Where a kernel's code is.
  struct Source {
    const cuda::Cubin::Kernel* running = nullptr;  ///< Null if the driver has assembled it.
    const ptx::Module* module = nullptr;
    bool is_borrowed = false;
    ptx::TwinOptions options = {};
  };

  [[nodiscard]] Plan plan_as_asked(const Request& request, const Assembler& assemble) const;
  [[nodiscard]] Source source_of(const Request& request) const;
  [[nodiscard]] bool do_others_add(const ptx::Module& module) const;

  std::deque<Piece> pieces_;  ///< Machine code first, and the narrowest first.
};

}  // namespace ordito::atomics
