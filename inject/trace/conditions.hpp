// The conditions of a graph, followed outside it. A kernel can set one only within a graph, and only a conditional node
// can read it. So such a kernel runs in a small graph of ours, whose nodes write each condition to memory.
#pragma once

#include <map>
#include <memory>

#include "trace/gpu.hpp"

namespace ordito::inject {

struct Condition {
  unsigned value = 0;
  CUgraphNode node = nullptr;  ///< That reads it, if any.
  CUgraphConditionalNodeType type = CU_GRAPH_COND_TYPE_IF;
  unsigned bodies = 1;

  [[nodiscard]] bool is_switch() const { return type != CU_GRAPH_COND_TYPE_IF && type != CU_GRAPH_COND_TYPE_WHILE; }
  /// The body that runs now. It may be past the last.
  [[nodiscard]] unsigned choice() const { return is_switch() ? value : value == 0 ? 1 : 0; }
};

/// A handle has its meaning only within an outermost graph.
using Conditions = std::map<CUgraphConditionalHandle, Condition>;

/// The driver tells of conditions only as they are made.
class MadeConditions {
 public:
  void note_handle(CUgraph graph, CUgraphConditionalHandle handle, unsigned value);
  void note_node(CUgraph graph, CUgraphNode node, const CUgraphNodeParams& made);
  void forget(CUgraph graph);

  /// With the values that a launch starts from.
  [[nodiscard]] Conditions of(CUgraph outermost) const;

 private:
  [[nodiscard]] CUgraph outermost_of(CUgraph graph) const;

  std::map<CUgraph, Conditions> all_;
  std::map<CUgraph, CUgraph> outermost_;  ///< Of each body.
};

using OwnExecutable = std::unique_ptr<CUgraphExec_st, decltype(&cuGraphExecDestroy)>;

/// Queues a graph of what `launch` queues on the stream, which starts from the `conditions`. It leaves a word for each
/// at `values`, which makes the same choice as its value. Keep it until it has ended.
[[nodiscard]] OwnExecutable queue_with_conditions(const replay::Launch& launch, const Conditions& conditions,
                                                  u64 values, CUstream stream);

}  // namespace ordito::inject
