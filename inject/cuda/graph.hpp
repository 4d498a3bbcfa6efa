// Reading a CUDA graph.
#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "cuda/driver.hpp"

namespace ordito::cuda {

struct GraphShape {
  /// As if it lacked the nodes that `is_left_out`.
  explicit GraphShape(CUgraph graph, bool (*is_left_out)(CUgraphNode) = nullptr);

  /// Each after those that it depends on. An update pairs two graphs' nodes by the order of those that end them, and of
  /// each node's dependencies. This order follows from those alone, so the nodes of a pair have the same place.
  std::vector<CUgraphNode> nodes;
  std::unordered_map<CUgraphNode, std::vector<CUgraphNode>> before;
  std::unordered_map<CUgraphNode, std::vector<CUgraphNode>> after;
};

enum class Side { before, after };

/// Those that it depends on, or that depend on it, in the order of their edges.
[[nodiscard]] std::vector<CUgraphNode> neighbours_of(CUgraphNode node, Side side);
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
