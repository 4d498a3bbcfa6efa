// The simulated driver's graphs, by cuda.h: a node's arguments go when it gets new ones, a graph that allocates lets no
// node go, and an update pairs nodes from the graph's ends by the order of their dependencies.
#include <cstdio>
#include <map>
#include <vector>

#include "simulated_driver.hpp"

using Nodes = std::vector<CUgraphNode>;

struct CUgraph_st {
  Nodes nodes;
};

struct CUgraphNode_st {
  CUgraph graph;
  CUgraphNodeType type;
  Nodes before;
  CUDA_KERNEL_NODE_PARAMS kernel = {};
};

namespace {

Nodes dependents_of(CUgraphNode node) {
  Nodes later = node->graph->nodes;
  std::erase_if(later, [&](CUgraphNode each) { return std::ranges::count(each->before, node) == 0; });
  return later;
}

CUresult give(const Nodes& found, CUgraphNode* to, std::size_t* count) {
  *count = to == nullptr ? found.size() : std::min(*count, found.size());
  if (to != nullptr) std::copy_n(found.begin(), *count, to);
  return CUDA_SUCCESS;
}

}  // namespace

struct CUgraphExec_st {
  explicit CUgraphExec_st(CUgraph graph) {
    for (CUgraphNode node : graph->nodes) {
      if (dependents_of(node).empty()) place_of(node);
    }
  }

  std::size_t place_of(CUgraphNode node) {
    if (places.contains(node)) return places[node];
    std::vector<std::size_t> before;
    for (CUgraphNode earlier : node->before) before.push_back(place_of(earlier));
    shape.push_back(before);
    kernels.push_back(node->kernel.func);
    return places[node] = kernels.size() - 1;
  }

  std::map<CUgraphNode, std::size_t> places;
  std::vector<std::vector<std::size_t>> shape;
  std::vector<CUfunction> kernels;  ///< Each after those that it depends on.
};

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuGraphCreate(CUgraph* made, unsigned) { return *made = new CUgraph_st, CUDA_SUCCESS; }

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  void** const old = node->kernel.kernelParams;
  node->kernel = *kernel;
  node->kernel.kernelParams = new void*[kernel->func->count_arguments()];
  for (std::size_t i = 0; i < kernel->func->count_arguments(); ++i)
    node->kernel.kernelParams[i] = new std::size_t(*static_cast<std::size_t*>(kernel->kernelParams[i]));
  if (old != nullptr) *static_cast<std::size_t*>(old[0]) = 0;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* made, CUgraph graph, const CUgraphNode* before, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *made = graph->nodes.emplace_back(new CUgraphNode_st{graph, CU_GRAPH_NODE_TYPE_KERNEL, {before, before + count}});
  return cuGraphKernelNodeSetParams(*made, kernel);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* made, CUgraph graph, const CUgraphNode*, size_t,
                                CUDA_MEM_ALLOC_NODE_PARAMS*) {
  return *made = graph->nodes.emplace_back(new CUgraphNode_st{graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC, {}}), CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies_v2(CUgraph, const CUgraphNode* from, const CUgraphNode* to, const CUgraphEdgeData*,
                                   size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (std::ranges::count(to[i]->before, from[i]) > 0) return CUDA_ERROR_INVALID_VALUE;
    to[i]->before.push_back(from[i]);
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroyNode(CUgraphNode node) {
  Nodes& nodes = node->graph->nodes;
  if (std::ranges::count(nodes, CU_GRAPH_NODE_TYPE_MEM_ALLOC, &CUgraphNode_st::type) > 0)
    return CUDA_ERROR_INVALID_VALUE;
  std::erase(nodes, node);
  for (CUgraphNode each : nodes) std::erase(each->before, node);
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* to, size_t* count) { return give(graph->nodes, to, count); }

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* to, CUgraphEdgeData*, size_t* count) {
  return give(node->before, to, count);
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode* to, CUgraphEdgeData*, size_t* count) {
  return give(dependents_of(node), to, count);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) { return *type = node->type, CUDA_SUCCESS; }

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  return *kernel = node->kernel, CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*) { return CUDA_SUCCESS; }

CUresult cuUserObjectCreate(CUuserObject*, void*, CUhostFn, unsigned, unsigned) { return CUDA_SUCCESS; }

CUresult cuGraphRetainUserObject(CUgraph, CUuserObject, unsigned, unsigned) { return CUDA_SUCCESS; }

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long) {
  return *made = new CUgraphExec_st(graph), CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  const CUgraphExec_st other(graph);
  if (other.shape != executable->shape) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  executable->kernels = other.kernels;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* kernel) {
  return executable->kernels[executable->places.at(node)] = kernel->func, CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  for (CUfunction kernel : executable->kernels) {
    if (kernel != nullptr) std::puts(kernel->name.c_str());
  }
  return CUDA_SUCCESS;
}
}
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
