// Reading a CUDA graph.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "cuda/driver.hpp"

namespace ordito::cuda {

struct GraphShape {
  explicit GraphShape(CUgraph graph);

  std::vector<CUgraphNode> nodes;  ///< Each after those that it depends on.
  std::unordered_map<CUgraphNode, std::vector<CUgraphNode>> before;
  std::unordered_map<CUgraphNode, std::vector<CUgraphNode>> after;
};

[[nodiscard]] CUgraphNodeType type_of(CUgraphNode node);

/// The driver names the graphs within a conditional node only as it makes the node.
class InnerGraphs {
 public:
  void note_node(CUgraphNode node, const CUgraphNodeParams& made);
  /// Of a child or a conditional node; none for any other. Throws if they were not seen.
  [[nodiscard]] std::vector<CUgraph> of(CUgraphNode node);

 private:
  std::mutex mutex_;
  std::unordered_map<CUgraphNode, std::vector<CUgraph>> bodies_;
};

}  // namespace ordito::cuda
