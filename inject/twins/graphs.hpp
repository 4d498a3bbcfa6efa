// Twins in CUDA graphs. A program's graph has only its own kernels. While the driver makes or updates an executable
// graph from it, the twins stand in their places, each between its helpers. So every executable graph has
// shadows of its own, and the program's nodes still name what it may change.
#pragma once

#include <functional>

#include "cuda/graph.hpp"
#include "twins/kernels.hpp"

namespace ordito::atomics {

class Graphs {
 public:
  using Call = std::function<CUresult()>;

  [[nodiscard]] static Graphs& all();

  /// `call` is the driver's, as the program made it.
  [[nodiscard]] CUresult instantiate(const CUgraphExec* made, CUgraph graph, const Call& call);
  /// `child` is the node that `graph` is for, or null if it is for the whole. `faulty` is where a call that fails names
  /// nodes.
  [[nodiscard]] CUresult update(CUgraphExec executable, CUgraphNode child, CUgraph graph, const Call& call,
                                std::initializer_list<CUgraphNode*> faulty);
  [[nodiscard]] CUresult update_kernel(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel,
                                       const Call& call);
  void forget(CUgraphExec executable);

  cuda::InnerGraphs inner;

  /// What an executable graph has for one kernel node.
  struct Slot {
    CUgraphNode node;
    std::vector<CUgraphNode> within;  ///< The child and conditional nodes around it.
    std::shared_ptr<Pool> pool = {};  ///< Null if it has neither a twin nor helpers.
    u32 site = 0;
    bool has_helpers = false;
    bool is_cooperative = false;  ///< That cannot be changed afterwards.
  };
  using Slots = std::vector<Slot>;

 private:
  [[nodiscard]] std::shared_ptr<Slots> slots_of(CUgraphExec executable);

  std::mutex mutex_;
  std::unordered_map<CUgraphExec, std::shared_ptr<Slots>> executables_;
};

}  // namespace ordito::atomics
