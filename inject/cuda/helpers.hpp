// Launches the kernels that go before and after a twin: on a stream, for the cure and for a trace, or in a graph.
#pragma once

#include <vector>

#include "cuda/driver.hpp"
#include "protocol.hpp"

namespace ordito::cuda {

/// The last one gets the `number`.
[[nodiscard]] CUresult queue_helpers(std::span<const protocol::Helper> helpers, CUstream stream, u64 number = 0);

/// Puts them around a node, whose own edges stay. A helper's node that is there from an earlier call is used again.
/// Their nodes go into `added`, also if it throws.
void add_helpers(CUgraph graph, CUgraphNode node, const protocol::Company& company, std::vector<CUgraphNode>& added);

}  // namespace ordito::cuda
