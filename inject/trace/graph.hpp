// A CUDA graph as a list of steps, which can be taken one at a time to see which kernel of it varies.
#pragma once

#include <set>
#include <variant>

#include "cuda/graph.hpp"
#include "trace/launch.hpp"

namespace ordito::inject {

using Step = std::variant<KernelLaunch, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS>;

void queue(const Step& step, CUstream stream);
/// Adds all in it that could be a pointer to what it writes.
void add_words(const Step& step, std::vector<u64>& words);

class Graph {
 public:
  Graph(CUgraph graph, Kernels& kernels, cuda::InnerGraphs& inner);

  /// These follow the changes that a program makes to an executable graph.
  void update(CUgraph graph);
  void update(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel);
  void update(CUgraphNode node, const Step& step);
  void update(CUgraphNode node, CUgraph child);

  /// If it now has a kernel that it never had, its next launch counts as the first.
  void note_kernels();

  /// Each step after those that it depends on, with the node of the outermost graph that it lies in.
  std::vector<std::pair<CUgraphNode, Step>> steps;
  std::vector<Step> conditional;  ///< The steps in the bodies of its conditional nodes, which may not run.
  replay::Schedule schedule;
  std::string obstacle;     ///< Why it is never replayed.
  bool is_opaque = false;   ///< It can be replayed only whole, since it does more than its steps.
  Kernel* whole = nullptr;  ///< Stands for it in the report, where its kernels cannot.

  /// Conditional ones too.
  [[nodiscard]] std::vector<const Step*> all_steps() const;

 private:
  /// `outer` is null for the outermost graph.
  void read(CUgraph graph, CUgraphNode outer, bool is_conditional);
  void read_node(CUgraphNode node, CUgraphNode outer, bool is_conditional);
  [[nodiscard]] std::optional<Step> launch_of(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) const;

  Kernels* kernels_;
  cuda::InnerGraphs* inner_;
  int unfreed_ = 0;
  std::set<const Kernel*> known_;
};

}  // namespace ordito::inject
