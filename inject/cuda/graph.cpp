#include "cuda/graph.hpp"

#include <unordered_set>

namespace ordito::cuda {

GraphShape::GraphShape(CUgraph graph, bool (*is_left_out)(CUgraphNode)) {
  std::size_t count = 0;
  CALL(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> all(count);
  if (count > 0) CALL(cuGraphGetNodes, graph, all.data(), &count);
  if (is_left_out != nullptr) std::erase_if(all, is_left_out);
  std::unordered_set<CUgraphNode> waiting(all.begin(), all.end());
  for (CUgraphNode node : all) {
    std::vector<CUgraphNode>& earlier = before[node] = neighbours_of(node, Side::before);
    std::erase_if(earlier, [&](CUgraphNode each) { return !waiting.contains(each); });
    for (CUgraphNode each : earlier) after[each].push_back(node);
  }
  for (CUgraphNode last : all) {
    if (after.contains(last)) continue;
    for (std::vector<std::pair<CUgraphNode, std::size_t>> open{{last, 0}}; !open.empty();) {
      auto& [node, done] = open.back();
      if (done == before[node].size()) {
        nodes.push_back(node);
        open.pop_back();
      } else if (CUgraphNode earlier = before[node][done++]; waiting.erase(earlier) > 0) {
        open.emplace_back(earlier, 0);
      }
    }
  }
}

std::vector<CUgraphNode> neighbours_of(CUgraphNode node, Side side) {
  const auto query =
      side == Side::before ? DRIVER(cuGraphNodeGetDependencies_v2) : DRIVER(cuGraphNodeGetDependentNodes_v2);
  std::size_t count = 0;
  check(query(node, nullptr, nullptr, &count), "the reading of a graph");
  std::vector<CUgraphNode> found(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) check(query(node, found.data(), kinds.data(), &count), "the reading of a graph");
  return found;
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
