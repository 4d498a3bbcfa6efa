// The program's kernels, and their twins. A twin is made when its kernel is first launched.
#pragma once

#include <deque>
#include <map>
#include <shared_mutex>

#include "cuda/modules.hpp"
#include "protocol.hpp"
#include "sums/pool.hpp"
#include "twins/plan.hpp"

namespace ordito::atomics {

/// A twin in one context.
struct Twin {
  CUfunction original;
  std::vector<cuda::Parameter> parameters;  ///< The original's.
  ptx::Places pointers;
  Mapped<Findings> findings;
  bool has_sums;
  bool has_order;
  ptx::Rounds rounds;
  std::vector<CUdeviceptr> variables = {};
  CUmodule module = nullptr;
  CUfunction function = nullptr;
};

/// What runs in place of one of the program's launches: helpers, the twin, and helpers.
class Replacement {
 public:
  /// It points to the arguments of `call`. The pool must be this thread's meanwhile. Without a twin the kernel itself
  /// runs. With `must_round` it has its helpers even if they find nothing to do.
  Replacement(const Twin* twin, const cuda::LaunchCall& call, Pool& pool, bool must_round = false, u32 site = 0);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  [[nodiscard]] const protocol::Company& company() const { return company_; }
  [[nodiscard]] const cuda::LaunchCall& launch() const { return launch_; }
  [[nodiscard]] u32 site() const { return static_cast<u32>(argument_.site); }
  [[nodiscard]] bool has_helpers() const { return !company_.after.empty(); }
  /// Its blocks must be resident, and the program's launch did not ask for that.
  [[nodiscard]] bool is_made_cooperative() const { return is_made_cooperative_; }

  /// On a stream. It gives the pool's next number to whatever ends last.
  [[nodiscard]] CUresult queue(CUstream stream, Pool& pool);

 private:
  void take_twin(const Twin& twin, Pool& pool);
  void make_resident(const Twin& twin, Pool& pool);

  cuda::LaunchCall launch_;
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<void*> arguments_;
  protocol::Helper rounding_{};
  protocol::Company company_;
  protocol::TwinArgument argument_;
  bool is_made_cooperative_ = false;
};

class Kernels {
 public:
  /// It is never destroyed, since programs launch kernels while they exit.
  [[nodiscard]] static Kernels& all();

  /// Whether it is known to run as it is. This is all that most launches cost.
  [[nodiscard]] bool is_plain(CUfunction handle);
  /// The context that a CUfunction belongs to; null for a CUkernel.
  [[nodiscard]] CUcontext context_of(CUfunction handle);
  /// In the current context. Null if the kernel keeps its own code; then it has been noted, if it has such adds.
  /// With an `obstacle` it gets no twin whose blocks must be resident.
  [[nodiscard]] std::shared_ptr<const Twin> twin_for(const cuda::LaunchCall& call, const Note& obstacle = {});

  /// For a module or a library that the program has unloaded, or null after a context has ended.
  void forget(void* handle);

  cuda::Modules modules;

 private:
  enum class Form {
    unordered,
    ordered,
    tight,  ///< Ordered, with so few registers that as many blocks fit as of the kernel.
  };

  /// What a twin must know of its launch.
  struct Shape {
    Form form;
    int warps;  ///< Of a block, on each quarter of a multiprocessor.
    bool has_whole_warps;
    bool has_shared_room;  ///< For as much static shared memory as any kernel may have.

    auto operator<=>(const Shape&) const = default;
  };

  struct Kernel {
    cuda::Modules::Source source;
    std::string symbol;
    std::atomic<bool> is_plain = false;
    std::mutex mutex;
    std::map<std::pair<u64, Shape>, std::shared_ptr<const Twin>> twins;  ///< By context.
  };

  [[nodiscard]] std::shared_ptr<Kernel> kernel_of(CUfunction handle);
  [[nodiscard]] Plan plan_for(const Kernel& kernel, CUfunction original, Shape shape);
  [[nodiscard]] std::shared_ptr<const Twin> twin_of(Kernel& kernel, const cuda::LaunchCall& call, Form form);

  std::shared_mutex mutex_;
  std::unordered_map<CUfunction, std::shared_ptr<Kernel>> kernels_;
  std::mutex sources_mutex_;
  std::deque<std::pair<std::string, std::shared_ptr<const Sources>>> recent_sources_;
};

}  // namespace ordito::atomics
