#include "trace/conditions.hpp"

#include "cuda/graph.hpp"

namespace ordito::inject {
namespace {

using OwnGraph = std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)>;

OwnGraph captured(const replay::Launch& launch, CUstream stream) {
  CUgraph graph = nullptr;
  CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  try {
    launch();
  } catch (const Obstacle&) {
    if (DRIVER(cuStreamEndCapture)(stream, &graph) == CUDA_SUCCESS) DRIVER(cuGraphDestroy)(graph);
    throw;
  }
  CALL(cuStreamEndCapture, stream, &graph);
  return {graph, DRIVER(cuGraphDestroy)};
}

}  // namespace

CUgraph MadeConditions::outermost_of(CUgraph graph) const {
  const auto found = outermost_.find(graph);
  return found == outermost_.end() ? graph : found->second;
}

void MadeConditions::note_handle(CUgraph graph, CUgraphConditionalHandle handle, unsigned value) {
  all_[outermost_of(graph)][handle] = {value};
}

void MadeConditions::note_node(CUgraph graph, CUgraphNode node, const CUgraphNodeParams& made) {
  if (made.type != CU_GRAPH_NODE_TYPE_CONDITIONAL) return;
  const CUDA_CONDITIONAL_NODE_PARAMS& given = made.conditional;
  for (CUgraph body : std::span(given.phGraph_out, given.size)) outermost_[body] = outermost_of(graph);
  Conditions& known = all_[outermost_of(graph)];
  if (const auto found = known.find(given.handle); found != known.end())
    found->second = {found->second.value, node, given.type, given.size};
}

void MadeConditions::forget(CUgraph graph) {
  if (all_.erase(graph) > 0) std::erase_if(outermost_, [&](const auto& each) { return each.second == graph; });
}

Conditions MadeConditions::of(CUgraph outermost) const {
  const auto found = all_.find(outermost);
  return found == all_.end() ? Conditions() : found->second;
}

OwnExecutable queue_with_conditions(const replay::Launch& launch, const Conditions& conditions, u64 values,
                                    CUstream stream) {
  const OwnGraph graph = captured(launch, stream);
  CUgraphNode last = cuda::GraphShape(graph.get()).nodes.back();
  CUcontext context = cuda::current_context();
  for (const auto& [handle, condition] : conditions) {
    CUgraphNodeParams reader{};
    reader.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    const bool is_switch = condition.is_switch();
    CUDA_CONDITIONAL_NODE_PARAMS& own = reader.conditional;
    own = {0, is_switch ? condition.type : CU_GRAPH_COND_TYPE_IF, is_switch ? condition.bodies : 1, nullptr, context};
    // The driver numbers the handles of each graph alike, so the kernel may take its own from wherever it keeps them.
    CALL(cuGraphConditionalHandleCreate, &own.handle, graph.get(), context, condition.value,
         CU_GRAPH_COND_ASSIGN_DEFAULT);
    if (own.handle != handle) throw Obstacle("this driver gives the conditions of its graph to no other graph");
    CUgraphNode node = nullptr;
    CALL(cuGraphAddNode_v2, &node, graph.get(), &last, nullptr, 1, &reader);
    CALL(cuMemsetD32Async, values, is_switch ? condition.bodies : 0, 1, stream);
    for (unsigned body = 0; body < own.size; ++body) {
      const CUDA_MEMSET_NODE_PARAMS set{values, 0, is_switch ? body : 1, sizeof(unsigned), 1, 1};
      CALL(cuGraphAddMemsetNode, &node, own.phGraph_out[body], nullptr, 0, &set, context);
    }
    values += sizeof(unsigned);
  }
  CUgraphExec executable = nullptr;
  CALL(cuGraphInstantiateWithFlags, &executable, graph.get(), 0);
  OwnExecutable own(executable, DRIVER(cuGraphExecDestroy));
  CALL(cuGraphLaunch, executable, stream);
  return own;
}

}  // namespace ordito::inject
