// A CUDA graph as a list of steps, which can be taken one at a time to see which kernel of it varies.
#pragma once

#include <set>
#include <variant>

#include "cuda/graph.hpp"
#include "trace/conditions.hpp"
#include "trace/launch.hpp"

namespace ordito::inject {

/// A conditional node. The steps of its bodies follow it.
struct Branch {
  CUgraphConditionalHandle handle;
  std::vector<std::size_t> bounds = {0};  ///< Among those, where each body starts, and where the last one ends.
};

using Allocation = replay::Region;

struct Release {
  u64 address;
};

using Step = std::variant<KernelLaunch, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, Branch, Allocation, Release>;
using Steps = std::span<const std::pair<CUgraphNode, Step>>;

/// Adds all in it that could be a pointer to what it writes.
void add_words(const Step& step, std::vector<u64>& words);

class Graph {
 public:
  Graph(CUgraph graph, Kernels& kernels, cuda::InnerGraphs& inner, const MadeConditions& made);

  /// These follow the changes that a program makes to an executable graph.
  void update(CUgraph graph);
  void update(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel);
  void update(CUgraphNode node, const Step& step);
  void update(CUgraphNode node, CUgraph child);

  /// After a change. If it now has a kernel that it never had, its next launch counts as the first.
  void note_steps();

  /// The driver says that of no address that the graph has freed again.
  [[nodiscard]] bool allocates(u64 address) const;

  /// Each step after those that it depends on, with its node, or with the outermost child node that it lies in.
  std::vector<std::pair<CUgraphNode, Step>> steps;
  Conditions conditions;
  std::vector<Allocation> kept;  ///< What a launch allocates and does not free.
  std::vector<u64> freed;        ///< What it frees and did not allocate.
  replay::Schedule schedule;
  std::string obstacle;             ///< Why it is never replayed.
  std::set<const Kernel*> reached;  ///< When it was taken step by step.
  bool has_unreached = false;       ///< Then, some kernel had never run.
  Kernel* whole = nullptr;          ///< Stands for it in the report, where its kernels cannot.

 private:
  /// `outer` is null outside child graphs.
  void read(CUgraph graph, CUgraphNode outer);
  void read_node(CUgraphNode node, CUgraphNode outer);
  void read_bodies(CUgraphNode node, CUgraphNode outer);
  [[nodiscard]] std::optional<Step> launch_of(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) const;

  Kernels* kernels_;
  cuda::InnerGraphs* inner_;
  const MadeConditions* made_;
  std::set<const Kernel*> known_;
};

}  // namespace ordito::inject
