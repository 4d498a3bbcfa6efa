#include "twins/graph_view.hpp"

#include "cuda/graph.hpp"
#include "cuda/hooks.hpp"
#include "twins/kernels.hpp"

namespace ordito::atomics {
namespace {

std::atomic<bool> are_nodes_left = false;

/// What a query fills in: nodes, or the two ends of edges. The driver counts them if the first is null.
struct Lists {
  CUgraphNode* nodes;
  CUgraphNode* ends;
  CUgraphEdgeData* kinds;
};

template <class Query>
CUresult without_ours(Lists given, std::size_t* count, const Query& query) {
  if (!are_nodes_left || count == nullptr) return query(given, count);
  std::size_t all = 0;
  if (const CUresult result = query(Lists{}, &all); result != CUDA_SUCCESS || all == 0) return query(given, count);
  std::vector<CUgraphNode> nodes(all);
  std::vector<CUgraphNode> ends(all);
  std::vector<CUgraphEdgeData> kinds(all);
  // Without room for the kinds of edges the driver refuses any but the usual, and the program is to hear that.
  const bool takes_kinds = given.nodes == nullptr || given.kinds != nullptr;
  if (const CUresult result = query(Lists{nodes.data(), ends.data(), takes_kinds ? kinds.data() : nullptr}, &all);
      result != CUDA_SUCCESS)
    return result;
  std::size_t found = 0;
  const auto put = [&](std::size_t place, CUgraphNode node, CUgraphNode end, CUgraphEdgeData kind) {
    if (given.nodes == nullptr || place >= *count) return;
    given.nodes[place] = node;
    if (given.ends != nullptr) given.ends[place] = end;
    if (given.kinds != nullptr) given.kinds[place] = kind;
  };
  for (std::size_t i = 0; i < all; ++i) {
    if (!is_our_node(nodes[i]) && !is_our_node(ends[i])) put(found++, nodes[i], ends[i], kinds[i]);
  }
  for (std::size_t place = found; given.nodes != nullptr && place < *count; ++place) put(place, nullptr, nullptr, {});
  *count = given.nodes == nullptr ? found : std::min(found, *count);
  return CUDA_SUCCESS;
}

/// The driver frees a node's arguments as its twin takes its place. The program may hold on to them until it changes
/// the node, so it gets copies.
template <class Given>
CUresult with_lasting_arguments(CUresult result, CUgraphNode node, Given* given) {
  struct Copy {
    cuda::SavedLaunch launch;
    std::vector<void*> places;
  };
  static std::mutex mutex;
  static auto* const kCopies = new std::unordered_map<CUgraphNode, std::unique_ptr<Copy>>;
  CUDA_KERNEL_NODE_PARAMS kernel{};
  if (result != CUDA_SUCCESS || DRIVER(cuGraphKernelNodeGetParams)(node, &kernel) != CUDA_SUCCESS) return result;
  try {
    const cuda::LaunchCall call = cuda::LaunchCall::of(kernel);
    if (Kernels::all().is_plain(call.function)) return result;
    cuda::SavedLaunch now(call, cuda::parameters_of(call.function));
    if (now.arguments.empty()) return result;
    const std::scoped_lock lock(mutex);
    std::unique_ptr<Copy>& copy = (*kCopies)[node];
    if (copy == nullptr || copy->launch.arguments != now.arguments)
      copy = std::make_unique<Copy>(Copy{std::move(now), {}});
    const cuda::LaunchCall lasting = copy->launch.as_given(copy->places);
    given->kernelParams = lasting.arguments;
    given->extra = lasting.extra;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): such a node gets no twin either.
  }
  return result;
}

}  // namespace

void hide_our_nodes() { are_nodes_left = true; }

bool is_our_node(CUgraphNode node) {
  CUgraphNodeType type{};
  CUDA_KERNEL_NODE_PARAMS kernel{};
  return are_nodes_left && node != nullptr && DRIVER(cuGraphNodeGetType)(node, &type) == CUDA_SUCCESS &&
         type == CU_GRAPH_NODE_TYPE_KERNEL && DRIVER(cuGraphKernelNodeGetParams)(node, &kernel) == CUDA_SUCCESS &&
         Pools::is_helper(kernel.func);
}

HOOK(cuGraphKernelNodeGetParams, "cuGraphKernelNodeGetParams", 10000,
     (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* kernel)) {
  return with_lasting_arguments(UNHOOKED(cuGraphKernelNodeGetParams)(node, kernel), node, kernel);
}

HOOK(cuGraphKernelNodeGetParams_v2, "cuGraphKernelNodeGetParams", 12000,
     (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v2* kernel)) {
  return with_lasting_arguments(UNHOOKED(cuGraphKernelNodeGetParams_v2)(node, kernel), node, kernel);
}

HOOK(cuGraphGetNodes, "cuGraphGetNodes", 10000, (CUgraph graph, CUgraphNode* nodes, size_t* count)) {
  return without_ours({nodes, nullptr, nullptr}, count,
                      [&](Lists to, size_t* n) { return UNHOOKED(cuGraphGetNodes)(graph, to.nodes, n); });
}

HOOK(cuGraphGetEdges, "cuGraphGetEdges", 10000, (CUgraph graph, CUgraphNode* from, CUgraphNode* ends, size_t* count)) {
  return without_ours({from, ends, nullptr}, count,
                      [&](Lists to, size_t* n) { return UNHOOKED(cuGraphGetEdges)(graph, to.nodes, to.ends, n); });
}

HOOK(cuGraphGetEdges_v2, "cuGraphGetEdges", 12030,
     (CUgraph graph, CUgraphNode* from, CUgraphNode* ends, CUgraphEdgeData* kinds, size_t* count)) {
  return without_ours({from, ends, kinds}, count, [&](Lists to, size_t* n) {
    return UNHOOKED(cuGraphGetEdges_v2)(graph, to.nodes, to.ends, to.kinds, n);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define NEIGHBOURS_HOOKS(name)                                                                                      \
  HOOK(name, #name, 10000, (CUgraphNode node, CUgraphNode * nodes, size_t * count)) {                               \
    return without_ours({nodes, nullptr, nullptr}, count,                                                           \
                        [&](Lists to, size_t* n) { return UNHOOKED(name)(node, to.nodes, n); });                    \
  }                                                                                                                 \
  HOOK(name##_v2, #name, 12030, (CUgraphNode node, CUgraphNode * nodes, CUgraphEdgeData * kinds, size_t * count)) { \
    return without_ours({nodes, nullptr, kinds}, count,                                                             \
                        [&](Lists to, size_t* n) { return UNHOOKED(name##_v2)(node, to.nodes, to.kinds, n); });     \
  }
// NOLINTEND(bugprone-macro-parentheses)

// cuda.h gives these names to the newer forms.
#undef cuGraphNodeGetDependencies
#undef cuGraphNodeGetDependentNodes
NEIGHBOURS_HOOKS(cuGraphNodeGetDependencies)
NEIGHBOURS_HOOKS(cuGraphNodeGetDependentNodes)

}  // namespace ordito::atomics
