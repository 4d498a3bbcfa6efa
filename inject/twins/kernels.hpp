// The program's kernels, and their twins. A twin is made when its kernel is first launched.
#pragma once

#include <map>
#include <shared_mutex>

#include "cuda/modules.hpp"
#include "protocol.hpp"
#include "sums/pool.hpp"
#include "twins/plan.hpp"

namespace ordito::atomics {

/// A twin in one context.
struct Twin {
  Pools* pools;
  CUmodule module;
  CUfunction function;
  CUfunction original;
  std::string symbol;
  std::vector<cuda::Parameter> parameters;  ///< The original's.
  std::vector<CUdeviceptr> variables;
  ptx::Places pointers;
  Mapped<Findings> findings;
};

/// The launches of a twin and of its rounding, in place of one of the program's.
class Substitute {
 public:
  /// It points to the arguments of `call`. The pool must be this thread's meanwhile.
  Substitute(const Twin& twin, const cuda::LaunchCall& call, Pool& pool, u32 site = 0);
  Substitute(const Substitute&) = delete;
  Substitute& operator=(const Substitute&) = delete;

  [[nodiscard]] cuda::LaunchCall twin() { return {twin_.function, grid_, arguments_.data(), nullptr, attributes_}; }
  [[nodiscard]] u32 site() const { return static_cast<u32>(argument_.site); }

 private:
  const Twin& twin_;
  cuda::Grid grid_;
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<void*> arguments_;
  protocol::TwinArgument argument_;
};

class Rounding {
 public:
  Rounding(const Pools& pools, const Pool& pool, u32 site, Findings* findings, u64 number)
      : rounder_(pools.rounder), shadow_(pool.address()), site_(site), findings_(findings), number_(number) {}
  Rounding(const Rounding&) = delete;
  Rounding& operator=(const Rounding&) = delete;

  [[nodiscard]] cuda::LaunchCall call() {
    return {
        rounder_, {{protocol::kRounderBlocks, 1, 1}, {protocol::kRounderThreads, 1, 1}, 0}, arguments_.data(), nullptr};
  }

 private:
  CUfunction rounder_;
  u64 shadow_;
  u32 site_;
  Findings* findings_;
  u64 number_;
  std::array<void*, 4> arguments_{&shadow_, &site_, &findings_, &number_};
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
  [[nodiscard]] std::shared_ptr<const Twin> twin_for(const cuda::LaunchCall& call);

  /// For a module or a library that the program has unloaded, or null after a context has ended.
  void forget(void* handle);

  cuda::Modules modules;

 private:
  struct Kernel {
    cuda::Modules::Source source;
    std::string symbol;
    std::atomic<bool> is_plain = false;
    std::mutex mutex;
    /// By context and by the size of its block.
    std::map<std::pair<u64, int>, std::shared_ptr<const Twin>> twins;
  };

  [[nodiscard]] std::shared_ptr<Kernel> kernel_of(CUfunction handle);
  [[nodiscard]] Plan plan_for(const Kernel& kernel, CUfunction original, int warps);

  std::shared_mutex mutex_;
  std::unordered_map<CUfunction, std::shared_ptr<Kernel>> kernels_;
  std::mutex sources_mutex_;
  std::deque<std::pair<std::string, std::shared_ptr<const Sources>>> recent_sources_;
};

}  // namespace ordito::atomics
