#include "trace/graph.hpp"

#include <algorithm>

namespace ordito::inject {
namespace {

void queue_memset(const CUDA_MEMSET_NODE_PARAMS& set, CUstream stream) {
  for (std::size_t row = 0; row < std::max<std::size_t>(set.height, 1); ++row) {
    const CUdeviceptr place = set.dst + row * set.pitch;
    if (set.elementSize == 1) CALL(cuMemsetD8Async, place, set.value, set.width, stream);
    if (set.elementSize == 2) CALL(cuMemsetD16Async, place, set.value, set.width, stream);
    if (set.elementSize == 4) CALL(cuMemsetD32Async, place, set.value, set.width, stream);
  }
}

}  // namespace

void queue(const Step& step, CUstream stream) {
  if (const auto* launch = std::get_if<KernelLaunch>(&step)) launch->queue(stream);
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step)) CALL(cuMemcpy3DAsync, copy, stream);
  if (const auto* set = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&step)) queue_memset(*set, stream);
}

void add_words(const Step& step, std::vector<u64>& words) {
  if (const auto* launch = std::get_if<KernelLaunch>(&step)) launch->add_words(words);
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step))
    words.insert(words.end(), {copy->dstDevice, reinterpret_cast<u64>(copy->dstHost)});
  if (const auto* set = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&step)) words.push_back(set->dst);
}

Graph::Graph(CUgraph graph, Kernels& kernels, cuda::InnerGraphs& inner) : kernels_(&kernels), inner_(&inner) {
  try {
    read(graph, nullptr, false);
  } catch (const Obstacle& error) {
    obstacle = error.what();
    is_opaque = true;
  }
  note_kernels();
}

void Graph::note_kernels() {
  for (const Step* step : all_steps()) {
    const auto* launch = std::get_if<KernelLaunch>(step);
    if (launch != nullptr && known_.insert(launch->kernel).second) schedule = {};
  }
}

std::optional<Step> Graph::launch_of(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) const {
  const std::vector<CUlaunchAttribute> attributes = cuda::attributes_of(node);
  cuda::LaunchCall call = cuda::LaunchCall::of(kernel);
  call.attributes = attributes;
  Kernel* launched = kernels_->of(call.function);
  if (launched == nullptr) return std::nullopt;
  return KernelLaunch(call, *launched);
}

void Graph::read_node(CUgraphNode node, CUgraphNode outer, bool is_conditional) {
  const CUgraphNodeType type = cuda::type_of(node);
  std::optional<Step> step;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    CALL(cuGraphKernelNodeGetParams, node, &kernel);
    step = launch_of(node, kernel);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CALL(cuGraphMemcpyNodeGetParams, node, &std::get<CUDA_MEMCPY3D>(step.emplace(CUDA_MEMCPY3D{})));
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CALL(cuGraphMemsetNodeGetParams, node, &std::get<CUDA_MEMSET_NODE_PARAMS>(step.emplace(CUDA_MEMSET_NODE_PARAMS{})));
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    const bool has_condition = type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    is_opaque = is_opaque || has_condition;
    for (CUgraph inner : inner_->of(node)) read(inner, outer, is_conditional || has_condition);
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    unfreed_ += type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? 1 : -1;
    is_opaque = true;
  } else if (type != CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
             type != CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    obstacle = "its graph calls the host or signals to something outside, which cannot be undone";
  }
  if (step && is_conditional) conditional.push_back(*step);
  if (step && !is_conditional) steps.emplace_back(outer, *step);
}

void Graph::read(CUgraph graph, CUgraphNode outer, bool is_conditional) {
  const cuda::GraphShape shape(graph);
  for (CUgraphNode node : shape.nodes) read_node(node, outer == nullptr ? node : outer, is_conditional);
  if (outer == nullptr && unfreed_ != 0) obstacle = "its graph allocates or frees memory that lives outside the graph";
}

void Graph::update(CUgraph graph) {
  // The shape is the same, and later changes name the nodes of the first graph.
  const auto old = std::exchange(steps, {});
  conditional.clear();
  read(graph, nullptr, false);
  for (std::size_t i = 0; i < std::min(old.size(), steps.size()); ++i) steps[i].first = old[i].first;
}

void Graph::update(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) {
  if (const std::optional<Step> step = launch_of(node, kernel)) update(node, *step);
}

void Graph::update(CUgraphNode node, const Step& step) {
  const auto found = std::ranges::find(steps, node, &decltype(steps)::value_type::first);
  if (found == steps.end()) throw Obstacle("its graph was changed in a way that the trace does not follow");
  found->second = step;
}

void Graph::update(CUgraphNode node, CUgraph child) {
  Graph inner(child, *kernels_, *inner_);
  auto next = inner.steps.begin();
  for (auto& [outer, step] : steps) {
    if (outer == node && next != inner.steps.end()) step = std::move(next++->second);
  }
}

std::vector<const Step*> Graph::all_steps() const {
  std::vector<const Step*> all;
  all.reserve(steps.size() + conditional.size());
  for (const auto& [node, step] : steps) all.push_back(&step);
  for (const Step& step : conditional) all.push_back(&step);
  return all;
}

}  // namespace ordito::inject
