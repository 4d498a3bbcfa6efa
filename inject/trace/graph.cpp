#include "trace/graph.hpp"

#include <algorithm>

namespace ordito::inject {

void add_words(const Step& step, std::vector<u64>& words) {
  if (const auto* launch = std::get_if<KernelLaunch>(&step)) launch->add_words(words);
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step))
    words.insert(words.end(), {copy->dstDevice, reinterpret_cast<u64>(copy->dstHost)});
  if (const auto* set = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&step)) words.push_back(set->dst);
}

Graph::Graph(CUgraph graph, Kernels& kernels, cuda::InnerGraphs& inner, const MadeConditions& made)
    : conditions(made.of(graph)), kernels_(&kernels), inner_(&inner), made_(&made) {
  try {
    read(graph, nullptr);
  } catch (const Obstacle& error) {
    obstacle = error.what();
  }
  note_steps();
}

void Graph::note_steps() {
  kept.clear();
  freed.clear();
  for (const auto& [node, step] : steps) {
    const auto* launch = std::get_if<KernelLaunch>(&step);
    if (launch != nullptr && known_.insert(launch->kernel).second) schedule = {};
    if (const auto* allocation = std::get_if<Allocation>(&step)) kept.push_back(*allocation);
    if (const auto* release = std::get_if<Release>(&step)) {
      if (std::erase_if(kept, [&](const Allocation& each) { return each.span.address == release->address; }) == 0)
        freed.push_back(release->address);
    }
  }
  if (!freed.empty()) obstacle = "its graph frees memory that it did not allocate, and so cannot be launched again";
}

bool Graph::allocates(u64 address) const {
  return std::ranges::any_of(steps, [&](const auto& each) {
    const auto* allocation = std::get_if<Allocation>(&each.second);
    return allocation != nullptr && address - allocation->span.address <= allocation->span.bytes;
  });
}

std::optional<Step> Graph::launch_of(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) const {
  const std::vector<CUlaunchAttribute> attributes = cuda::attributes_of(node);
  cuda::LaunchCall call = cuda::LaunchCall::of(kernel);
  call.attributes = attributes;
  Kernel* launched = kernels_->of(call.function);
  if (launched == nullptr) return std::nullopt;
  return KernelLaunch(call, *launched);
}

void Graph::read_bodies(CUgraphNode node, CUgraphNode outer) {
  const auto own = std::ranges::find(conditions, node, [](const auto& each) { return each.second.node; });
  if (own == conditions.end()) throw Obstacle("its graph has a conditional node whose making was not seen");
  steps.emplace_back(outer == nullptr ? node : outer, Branch{own->first});
  const std::size_t start = steps.size();
  for (CUgraph body : inner_->of(node)) {
    read(body, outer);
    std::get<Branch>(steps[start - 1].second).bounds.push_back(steps.size() - start);
  }
}

void Graph::read_node(CUgraphNode node, CUgraphNode outer) {
  const CUgraphNodeType type = cuda::type_of(node);
  CUgraphNode owner = outer == nullptr ? node : outer;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    CALL(cuGraphKernelNodeGetParams, node, &kernel);
    if (const std::optional<Step> launch = launch_of(node, kernel)) steps.emplace_back(owner, *launch);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_MEMCPY3D copy{};
    CALL(cuGraphMemcpyNodeGetParams, node, &copy);
    steps.emplace_back(owner, copy);
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CUDA_MEMSET_NODE_PARAMS set{};
    CALL(cuGraphMemsetNodeGetParams, node, &set);
    steps.emplace_back(owner, set);
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    read(inner_->of(node).front(), owner);
  } else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    read_bodies(node, outer);
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    CUDA_MEM_ALLOC_NODE_PARAMS made{};
    CALL(cuGraphMemAllocNodeGetParams, node, &made);
    steps.emplace_back(owner,
                       Allocation{{made.dptr, made.bytesize}, replay::Memory::device, made.poolProps.location.id});
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    CUdeviceptr address = 0;
    CALL(cuGraphMemFreeNodeGetParams, node, &address);
    steps.emplace_back(owner, Release{address});
  } else if (type != CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
             type != CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    obstacle = "its graph calls the host or signals to something outside, which cannot be undone";
  }
}

void Graph::read(CUgraph graph, CUgraphNode outer) {
  const cuda::GraphShape shape(graph);
  for (CUgraphNode node : shape.nodes) read_node(node, outer);
}

void Graph::update(CUgraph graph) {
  // The shape is the same, and later changes name the nodes of the first graph.
  const auto old = std::exchange(steps, {});
  conditions = made_->of(graph);
  read(graph, nullptr);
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
  Graph inner(child, *kernels_, *inner_, *made_);
  auto next = inner.steps.begin();
  for (auto& [outer, step] : steps) {
    if (outer == node && next != inner.steps.end()) step = std::move(next++->second);
  }
}

}  // namespace ordito::inject
