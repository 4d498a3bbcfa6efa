// The helpers of a twin, on the simulated driver.
#include "cuda/helpers.hpp"

#include <doctest/doctest.h>

#include "cuda/graph.hpp"
#include "simulated_driver.hpp"

namespace {

using namespace ordito;

std::string name_of(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  CALL(cuGraphKernelNodeGetParams, node, &kernel);
  return kernel.func->name;
}

}  // namespace

TEST_CASE("helpers run in their order between a node and its neighbours, and a second call adds none") {
  CUmod_st module;
  std::vector<CUfunc_st> kernels;
  for (const char* name : {"a", "before1", "before2", "twin", "after1", "after2", "z"})
    kernels.push_back({&module, name});
  CUgraph graph = nullptr;
  CALL(cuGraphCreate, &graph, 0);
  std::vector<CUgraphNode> own;
  for (const int k : {0, 3, 6}) {
    void* argument = &graph;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    kernel.func = &kernels[k];
    kernel.kernelParams = &argument;
    CUgraphNode node = nullptr;
    CALL(cuGraphAddKernelNode, &node, graph, own.empty() ? nullptr : &own.back(), own.empty() ? 0 : 1, &kernel);
    own.push_back(node);
  }
  const auto helper = [&](int k) { return protocol::Helper{&kernels[k], 1, 1, {}, false}; };
  const std::array before{helper(1), helper(2)};
  const std::array after{helper(4), helper(5)};

  for (int call = 0; call < 2; ++call) {
    std::vector<CUgraphNode> added;
    cuda::add_helpers(graph, own[1], {nullptr, before, after}, added);
    const cuda::GraphShape shape(graph);
    REQUIRE(shape.nodes.size() == kernels.size());
    CHECK(added.size() == 4);
    for (std::size_t k = 1; k < kernels.size(); ++k) {
      CHECK(name_of(shape.nodes[k]) == kernels[k].name);
      CHECK(std::ranges::count(shape.before.at(shape.nodes[k]), shape.nodes[k - 1]) == 1);
    }
  }
}
