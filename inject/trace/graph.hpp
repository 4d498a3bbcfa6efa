// A CUDA graph as a list of steps, which can be taken one at a time to see which kernel of it varies.
#pragma once

#include <variant>

#include "trace/launch.hpp"

namespace ordito::inject {

using Step = std::variant<KernelLaunch, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS>;

void queue(const Step& step, CUstream stream);

class Graph {
 public:
  Graph(CUgraph graph, Kernels& kernels) : kernels_(&kernels) { read(graph, nullptr); }

  /// These follow the changes that a program makes to an executable graph.
  void update(CUgraph graph);
  void update(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel);
  void update(CUgraphNode node, const Step& step);
  void update(CUgraphNode node, CUgraph child);

  /// Each step after those that it depends on, with the node of the outermost graph that it lies in.
  std::vector<std::pair<CUgraphNode, Step>> steps;
  replay::Schedule schedule;
  std::string obstacle;     ///< Why it is never replayed.
  bool is_opaque = false;   ///< It can be replayed only whole, since it does more than its steps.
  Kernel* whole = nullptr;  ///< Stands for it in the report, where its kernels cannot.

  [[nodiscard]] std::vector<u64> words() const;

 private:
  void read(CUgraph graph, CUgraphNode outer);
  void read_node(CUgraphNode node, CUgraphNode outer);
  [[nodiscard]] KernelLaunch launch_of(const CUDA_KERNEL_NODE_PARAMS& kernel,
                                       std::span<const CUlaunchAttribute> attributes) const;

  Kernels* kernels_;
  int unfreed_ = 0;
};

}  // namespace ordito::inject
