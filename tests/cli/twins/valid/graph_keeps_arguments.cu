// What cudaGraphKernelNodeGetParams gives stays valid until the program changes or destroys the node. This one reads
// the nodes, instantiates the graph, and then doubles each grid with the arguments that it had read.
#include "expect.h"
__global__ void add(float* word, float x) { atomicAdd(word, x); }
int main() {
  constexpr int kNodes = 16;
  float* words = zeros<float>(kNodes);
  cudaGraph_t graph;
  cudaGraphExec_t run;
  cudaGraphNode_t nodes[kNodes];
  cudaKernelNodeParams kept[kNodes];
  MUST(cudaGraphCreate(&graph, 0));
  for (int i = 0; i < kNodes; ++i) {
    float *word = words + i, x = i + 1;
    void* arguments[] = {&word, &x};
    const cudaKernelNodeParams kernel{(void*)add, dim3(i + 1), dim3(1), 0, arguments, nullptr};
    MUST(cudaGraphAddKernelNode(&nodes[i], graph, i ? &nodes[i - 1] : nullptr, i > 0, &kernel));
  }
  void* places[kNodes][2];
  for (int i = 0; i < kNodes; ++i) {
    MUST(cudaGraphKernelNodeGetParams(nodes[i], &kept[i]));
    for (int k = 0; k < 2; ++k) places[i][k] = kept[i].kernelParams[k];
  }
  MUST(cudaGraphInstantiate(&run, graph));
  for (int i = 0; i < kNodes; ++i) {
    // They are checked before they are used, so that no kernel gets a stale pointer.
    void** const list = kept[i].kernelParams;
    if (list[0] != places[i][0] || list[1] != places[i][1] || *(float**)list[0] != words + i ||
        *(float*)list[1] != i + 1)
      return printf("wrong: the arguments that were read from node %d are gone\n", i), 1;
    kept[i].gridDim.x *= 2;
    MUST(cudaGraphExecKernelNodeSetParams(run, nodes[i], &kept[i]));
  }
  MUST(cudaGraphLaunch(run, 0));
  int right = 0;
  for (int i = 0; i < kNodes; ++i) right += fetched(words + i) == 2 * (i + 1) * (i + 1);
  return expect(right, kNodes);
}
