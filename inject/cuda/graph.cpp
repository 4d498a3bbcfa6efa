#include "cuda/graph.hpp"

namespace ordito::cuda {

GraphShape::GraphShape(CUgraph graph) {
  std::size_t count = 0;
  CALL(cuGraphGetNodes, graph, nullptr, &count);
  nodes.resize(count);
  if (count > 0) CALL(cuGraphGetNodes, graph, nodes.data(), &count);
  CALL(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) CALL(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count);
  std::unordered_map<CUgraphNode, std::size_t> waiting;
  for (std::size_t i = 0; i < count; ++i) {
    ++waiting[to[i]];
    before[to[i]].push_back(from[i]);
    after[from[i]].push_back(to[i]);
  }
  std::erase_if(nodes, [&](CUgraphNode node) { return waiting.contains(node); });
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (CUgraphNode next : after[nodes[i]]) {
      if (--waiting[next] == 0) nodes.push_back(next);
    }
  }
}

CUgraphNodeType type_of(CUgraphNode node) {
  CUgraphNodeType type{};
  CALL(cuGraphNodeGetType, node, &type);
  return type;
}

void InnerGraphs::note_node(CUgraphNode node, const CUgraphNodeParams& made) {
  if (made.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  const std::scoped_lock lock(mutex_);
  bodies_[node].assign(made.conditional.phGraph_out, made.conditional.phGraph_out + made.conditional.size);
}

std::vector<CUgraph> InnerGraphs::of(CUgraphNode node) {
  const CUgraphNodeType type = type_of(node);
  if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    CALL(cuGraphChildGraphNodeGetGraph, node, &child);
    return {child};
  }
  if (type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return {};
  const std::scoped_lock lock(mutex_);
  const auto found = bodies_.find(node);
  if (found == bodies_.end()) throw Obstacle("its graph has a conditional node whose making was not seen");
  return found->second;
}

}  // namespace ordito::cuda
