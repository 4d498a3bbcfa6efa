#include "trace/graph.hpp"

#include <algorithm>

namespace ordito::inject {
namespace {

std::vector<CUgraphNode> in_order(CUgraph graph) {
  std::size_t count = 0;
  CALL(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) CALL(cuGraphGetNodes, graph, nodes.data(), &count);
  CALL(cuGraphGetEdges_v2, graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count > 0) CALL(cuGraphGetEdges_v2, graph, from.data(), to.data(), kinds.data(), &count);
  std::unordered_map<CUgraphNode, std::size_t> waiting;
  std::unordered_multimap<CUgraphNode, CUgraphNode> after;
  for (std::size_t i = 0; i < count; ++i) {
    ++waiting[to[i]];
    after.emplace(from[i], to[i]);
  }
  std::erase_if(nodes, [&](CUgraphNode node) { return waiting.contains(node); });
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (auto [edge, end] = after.equal_range(nodes[i]); edge != end; ++edge) {
      if (--waiting[edge->second] == 0) nodes.push_back(edge->second);
    }
  }
  return nodes;
}

std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
    CUlaunchAttribute attribute{};
    attribute.id = id;
    if (DRIVER(cuGraphKernelNodeGetAttribute)(node, id, &attribute.value) != CUDA_SUCCESS) continue;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ? attribute.value.cooperative != 0 : attribute.value.clusterDim.x > 0)
      attributes.push_back(attribute);
  }
  return attributes;
}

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

KernelLaunch Graph::launch_of(const CUDA_KERNEL_NODE_PARAMS& kernel,
                              std::span<const CUlaunchAttribute> attributes) const {
  auto* const handle = kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
  const Grid grid{{kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                  {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                  kernel.sharedMemBytes};
  return {{handle, grid, kernel.kernelParams, kernel.extra, attributes}, kernels_->of(handle)};
}

void Graph::read_node(CUgraphNode node, CUgraphNode outer) {
  CUgraphNodeType type{};
  CALL(cuGraphNodeGetType, node, &type);
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
    CUDA_KERNEL_NODE_PARAMS kernel{};
    CALL(cuGraphKernelNodeGetParams, node, &kernel);
    steps.emplace_back(outer, launch_of(kernel, attributes_of(node)));
  } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CALL(cuGraphMemcpyNodeGetParams, node, &std::get<CUDA_MEMCPY3D>(steps.emplace_back(outer, CUDA_MEMCPY3D{}).second));
  } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
    CALL(cuGraphMemsetNodeGetParams, node,
         &std::get<CUDA_MEMSET_NODE_PARAMS>(steps.emplace_back(outer, CUDA_MEMSET_NODE_PARAMS{}).second));
  } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    CALL(cuGraphChildGraphNodeGetGraph, node, &child);
    read(child, outer);
  } else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE ||
             type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    unfreed_ += type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? 1 : type == CU_GRAPH_NODE_TYPE_MEM_FREE ? -1 : 0;
    is_opaque = true;
  } else if (type != CU_GRAPH_NODE_TYPE_EMPTY && type != CU_GRAPH_NODE_TYPE_EVENT_RECORD &&
             type != CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    obstacle = "its graph calls the host or signals to something outside, which cannot be undone";
  }
}

void Graph::read(CUgraph graph, CUgraphNode outer) {
  for (CUgraphNode node : in_order(graph)) read_node(node, outer == nullptr ? node : outer);
  if (outer == nullptr && unfreed_ != 0) obstacle = "its graph allocates or frees memory that lives outside the graph";
}

void Graph::update(CUgraph graph) {
  // The shape is the same, and later changes name the nodes of the first graph.
  const auto old = std::exchange(steps, {});
  read(graph, nullptr);
  for (std::size_t i = 0; i < std::min(old.size(), steps.size()); ++i) steps[i].first = old[i].first;
}

void Graph::update(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel) {
  update(node, launch_of(kernel, attributes_of(node)));
}

void Graph::update(CUgraphNode node, const Step& step) {
  const auto found = std::ranges::find(steps, node, &decltype(steps)::value_type::first);
  if (found == steps.end()) throw Obstacle("its graph was changed in a way that the trace does not follow");
  found->second = step;
}

void Graph::update(CUgraphNode node, CUgraph child) {
  Graph inner(child, *kernels_);
  auto next = inner.steps.begin();
  for (auto& [outer, step] : steps) {
    if (outer == node && next != inner.steps.end()) step = std::move(next++->second);
  }
}

std::vector<u64> Graph::words() const {
  std::vector<u64> words;
  for (const auto& [node, step] : steps) {
    if (const auto* launch = std::get_if<KernelLaunch>(&step)) launch->add_words(words);
    if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step))
      words.insert(words.end(), {copy->dstDevice, reinterpret_cast<u64>(copy->dstHost)});
    if (const auto* set = std::get_if<CUDA_MEMSET_NODE_PARAMS>(&step)) words.push_back(set->dst);
  }
  return words;
}

}  // namespace ordito::inject
