#include "cuda/helpers.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "cuda/graph.hpp"
#include "cuda/launch.hpp"

namespace ordito::cuda {
namespace {

using protocol::Helper;

LaunchCall call_of(Helper& helper, std::array<void*, 4>& places) {
  std::ranges::transform(helper.arguments, places.begin(), [](std::uint64_t& word) { return &word; });
  return {static_cast<CUfunction>(helper.function),
          {{helper.blocks, 1, 1}, {helper.threads, 1, 1}, 0},
          places.data(),
          nullptr};
}

bool runs(CUgraphNode node, const Helper& helper) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  return type_of(node) == CU_GRAPH_NODE_TYPE_KERNEL &&
         DRIVER(cuGraphKernelNodeGetParams)(node, &kernel) == CUDA_SUCCESS && kernel.func == helper.function;
}

/// Gives the node the `others` as neighbours on that side, as far as it lacks them.
void link(CUgraph graph, CUgraphNode node, Side side, const std::vector<CUgraphNode>& others) {
  std::vector<CUgraphNode> known = neighbours_of(node, side);
  for (CUgraphNode other : others) {
    if (other == node || std::ranges::count(known, other) > 0) continue;
    known.push_back(other);
    CALL(cuGraphAddDependencies_v2, graph, side == Side::after ? &node : &other, side == Side::after ? &other : &node,
         nullptr, 1);
  }
}

/// Each helper comes between the last, or at first the node, and the node's neighbours on that side.
void add_chain(CUgraph graph, CUgraphNode node, Side side, auto helpers, std::vector<CUgraphNode>& added) {
  std::vector<CUgraphNode> others = neighbours_of(node, side);
  CUgraphNode last = node;
  for (Helper helper : helpers) {
    std::array<void*, 4> places{};
    const CUDA_KERNEL_NODE_PARAMS kernel = call_of(helper, places).as_node();
    const std::vector<CUgraphNode> next = neighbours_of(last, side);
    const auto left = std::ranges::find_if(next, [&](CUgraphNode each) { return runs(each, helper); });
    CUgraphNode own = left == next.end() ? nullptr : *left;
    if (own != nullptr) CALL(cuGraphKernelNodeSetParams, own, &kernel);
    if (own == nullptr) CALL(cuGraphAddKernelNode, &own, graph, nullptr, 0, &kernel);
    added.push_back(own);
    std::erase(others, own);
    link(graph, std::exchange(last, own), side, {own});
  }
  if (last != node) link(graph, last, side, others);
}

}  // namespace

CUresult queue_helpers(std::span<const Helper> helpers, CUstream stream, u64 number) {
  CUlaunchAttribute early{};
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  for (const Helper& each : helpers) {
    Helper helper = each;
    if (&each == &helpers.back()) helper.arguments.back() = number;
    std::array<void*, 4> places{};
    LaunchCall call = call_of(helper, places);
    // A thread's own stream ends with it, and a helper that has started early may then wait for ever.
    if (helper.starts_early && stream != CU_STREAM_PER_THREAD) call.attributes = {&early, 1};
    if (const CUresult result = call.queue(stream); result != CUDA_SUCCESS) return result;
  }
  return CUDA_SUCCESS;
}

void add_helpers(CUgraph graph, CUgraphNode node, const protocol::Company& company, std::vector<CUgraphNode>& added) {
  add_chain(graph, node, Side::before, std::views::reverse(company.before), added);
  add_chain(graph, node, Side::after, company.after, added);
}

}  // namespace ordito::cuda
