// Every way to launch a kernel with floating-point adds: `launches NAME` exits 0 if it gets the right results.
#include <cooperative_groups.h>

#include <thread>

#include "known_sums.cuh"

struct Large {
  const float* values;
  char unused[32'764 - 28];
  const int* words;
  float* sums;
};

__global__ void add_with_large_arguments(Large given) {
  ITEM;
  atomicAdd(&given.sums[given.words[i]], given.values[i]);
}

__global__ void add_through_shared_memory(const float* values, const int* words, float* sums) {
  extern __shared__ float staged[];
  ITEM;
  staged[20'000 + threadIdx.x] = values[i];
  __syncthreads();
  atomicAdd(&sums[words[i ^ 1]], staged[20'000 + (threadIdx.x ^ 1)]);
}

__global__ void add_in_clusters(float* sum) {
  ITEM;
  atomicAdd(sum, i == 0 ? 0x1p25F : static_cast<float>(cooperative_groups::this_cluster().num_blocks()) / 4);
}

__global__ void add_and_meet(float* sum, float* seen) {
  atomicAdd(sum, 1.0F);
  cooperative_groups::this_grid().sync();
  *seen = *sum;
}

__global__ void wait_for(const volatile int* flag) {
  while (*flag == 0) continue;
}

__global__ void add_for_host(float* sum, const volatile int* flag) {
  atomicAdd_system(sum, 1.0F);
  while (*flag == 0) continue;
}

__global__ void copy_early(const float* from, float* to) {
  cudaGridDependencySynchronize();
  ITEM;
  if (i < kWords) to[i] = from[i];
}

__global__ void add_and_release(const float* values, const int* words, float* sums) {
  cudaTriggerProgrammaticLaunchCompletion();
  ITEM;
  atomicAdd(&sums[words[i]], values[i]);
}

__global__ void count_down(cudaGraphConditionalHandle condition, float* left) {
  cudaGraphSetConditional(condition, --*left > 0);
}

__global__ void add_ones(float* sum) { atomicAdd(sum, 1.0F); }

struct Launch {
  Problem<float> problem{23, -149, 127, 1};
  float* values = upload(problem.values);
  int* words = upload(problem.words);
  float* sums = upload(problem.old);
  void* arguments[3] = {&values, &words, &sums};
  cudaStream_t stream = new_stream();

  void queue() { add<<<kItems / 256, 256, 0, stream>>>(values, words, sums); }
  cudaKernelNodeParams node() { return {reinterpret_cast<void*>(add<float>), kItems / 256, 256, 0, arguments}; }
  void expect_right(const char* what) {
    expect(sums, problem.right, what);
    check(cudaMemcpy(sums, problem.old.data(), 4 * kWords, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
  }
};

cudaGraph_t captured(cudaStream_t stream, const std::function<void()>& work) {
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instance_of(cudaGraph_t graph) {
  cudaGraphExec_t instance;
  check(cudaGraphInstantiate(&instance, graph, 0));
  return instance;
}

int* new_flag() {
  int* flag;
  check(cudaMallocHost(&flag, 4));
  return &(*flag = 0);
}

void calls() {
  Launch a;
  check(cudaLaunchKernel(add<float>, kItems / 256, 256, a.arguments, 0, a.stream));
  a.expect_right("cudaLaunchKernel");
  const cudaLaunchConfig_t config{kItems / 256, 256};
  check(cudaLaunchKernelEx(&config, add<float>, a.values, a.words, a.sums));
  a.expect_right("cudaLaunchKernelEx");
  add<<<1, 2048>>>(a.values, a.words, a.sums);
  require(cudaGetLastError() != cudaSuccess, "a block that is too large");
  add_through_shared_memory<<<kItems / 256, 256, 90'000>>>(a.values, a.words, a.sums);
  require(cudaGetLastError() != cudaSuccess, "more shared memory than was allowed");
  check(cudaFuncSetAttribute(add_through_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize, 90'000));
  add_through_shared_memory<<<kItems / 256, 256, 90'000>>>(a.values, a.words, a.sums);
  a.expect_right("much shared memory");
  check(cudaDeviceReset());
  Launch b;
  b.queue();
  b.expect_right("after a reset");
}

void attributes() {
  float* sum = filled(1, 1);
  check(cudaFuncSetAttribute(add_in_clusters, cudaFuncAttributeRequiredClusterWidth, 4));
  check(cudaFuncSetAttribute(add_in_clusters, cudaFuncAttributeRequiredClusterHeight, 1));
  check(cudaFuncSetAttribute(add_in_clusters, cudaFuncAttributeRequiredClusterDepth, 1));
  add_in_clusters<<<8, 32>>>(sum);
  expect(sum, {0x1p25F + 256}, "the size of a cluster");
  Launch a;
  float* copy = filled(kWords, 0);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{kItems / 256, 256, 0, a.stream, &early, 1};
  const auto both = [&] {
    check(cudaLaunchKernelEx(&config, add_and_release, a.values, a.words, a.sums));
    check(cudaLaunchKernelEx(&config, copy_early, a.sums, copy));
  };
  for (int k = 0; k < 4; ++k) {
    k < 2 ? both() : check(cudaGraphLaunch(instance_of(captured(a.stream, both)), a.stream));
    a.expect_right("a kernel that lets the next start");
    expect(copy, a.problem.right, "what that one read");
  }
}

void threads() {
  std::vector<std::thread> all;
  for (int t = 0; t < 8; ++t) {
    all.emplace_back([t] {
      Launch a;
      for (int k = 0; k < 10; ++k) {
        a.stream = t % 2 == 0 ? new_stream() : cudaStreamPerThread;
        a.queue();
        a.expect_right("a thread's sums");
      }
    });
  }
  for (std::thread& each : all) each.join();
}

void graphs() {
  Launch a, b;
  cudaGraph_t graph = captured(a.stream, [&] { a.queue(), b.queue(); });
  b.expect_right("a launch beside a capture");
  b.queue();
  b.expect_right("a launch after it");
  const cudaGraphExec_t instance = instance_of(graph);
  std::size_t nodes = 0;
  check(cudaGraphGetNodes(graph, nullptr, &nodes));
  require(nodes == 1, "the program's own graph");
  cudaGraphNode_t node;
  check(cudaGraphGetNodes(graph, &node, &nodes));
  for (int k = 0; k < 2; ++k) check(cudaGraphLaunch(instance, b.stream)), a.expect_right("a captured launch");
  const cudaKernelNodeParams other = b.node();
  check(cudaGraphExecKernelNodeSetParams(instance, node, &other));
  check(cudaGraphLaunch(instance, b.stream));
  b.expect_right("a node that was changed");
  cudaGraphExecUpdateResultInfo info;
  check(cudaGraphExecUpdate(instance, captured(a.stream, [&] { a.queue(); }), &info));
  check(cudaGraphLaunch(instance, b.stream));
  a.expect_right("a graph that was updated");

  cudaGraph_t outer;
  check(cudaGraphCreate(&outer, 0));
  check(cudaGraphAddChildGraphNode(&node, outer, nullptr, 0, graph));
  check(cudaGraphAddKernelNode(&node, outer, nullptr, 0, &other));
  const cudaGraphExec_t both = instance_of(outer);
  check(cudaGraphDestroy(outer));
  check(cudaGraphLaunch(both, a.stream));
  check(cudaGraphExecDestroy(both));
  a.expect_right("a child graph");
  b.expect_right("a node that was added");
}

void instances() {
  float* sum = filled(1, 0x1p25F);
  const cudaStream_t streams[] = {new_stream(), new_stream()};
  const cudaGraph_t graph = captured(streams[0], [&] { add_ones<<<1024, 256, 0, streams[0]>>>(sum); });
  const cudaGraphExec_t two[] = {instance_of(graph), instance_of(graph)};
  for (int k = 0; k < 20; ++k) check(cudaGraphLaunch(two[k % 2], streams[k % 2]));
  expect(sum, {0x1p25F + 20 * kItems}, "two instances at once");
  Launch a;
  const cudaGraph_t allocating = captured(a.stream, [&] {
    float* own;
    check(cudaMallocAsync(&own, 4 * kWords, a.stream));
    check(cudaMemcpyAsync(own, a.sums, 4 * kWords, cudaMemcpyDeviceToDevice, a.stream));
    add<<<kItems / 256, 256, 0, a.stream>>>(a.values, a.words, own);
    check(cudaMemcpyAsync(a.sums, own, 4 * kWords, cudaMemcpyDeviceToDevice, a.stream));
    check(cudaFreeAsync(own, a.stream));
  });
  for (int k = 0; k < 2; ++k) {
    const cudaGraphExec_t instance = instance_of(allocating);
    check(cudaGraphLaunch(instance, a.stream));
    a.expect_right("a graph that allocates");
    check(cudaGraphExecDestroy(instance));
  }
}

/// An update pairs nodes by their dependencies, in whichever order they were made.
void updates() {
  Launch a, b;
  const auto made = [&](bool adds_first) {
    cudaGraph_t graph;
    cudaGraphNode_t roots[2], last;
    const cudaKernelNodeParams adding = a.node();
    void* none[] = {&b.sums, &b.sums};
    const cudaKernelNodeParams copying{reinterpret_cast<void*>(copy_early), 1, 1, 0, none};
    check(cudaGraphCreate(&graph, 0));
    for (const bool adds : {adds_first, !adds_first})
      check(cudaGraphAddKernelNode(&roots[adds], graph, nullptr, 0, adds ? &adding : &copying));
    check(cudaGraphAddEmptyNode(&last, graph, roots, 2));
    return graph;
  };
  const cudaGraphExec_t instance = instance_of(made(true));
  cudaGraphExecUpdateResultInfo info;
  check(cudaGraphExecUpdate(instance, made(false), &info));
  check(cudaGraphLaunch(instance, a.stream));
  a.expect_right("a graph that was updated from one in another order");

  const auto allocating = [&] {
    return captured(a.stream, [&] {
      void* own;
      check(cudaMallocAsync(&own, 64, a.stream));
      a.queue();
      check(cudaFreeAsync(own, a.stream));
    });
  };
  const cudaGraph_t graph = allocating();
  const cudaGraphExec_t other = instance_of(graph);
  for (int k = 0; k < 2; ++k) {
    check(cudaGraphExecUpdate(other, graph, &info));
    check(cudaGraphLaunch(other, a.stream));
    a.expect_right("a graph that allocates, and was updated");
  }
  cudaGraphNode_t nodes[9];
  std::size_t count = 9, edges = 0, before = 0, after = 0;
  check(cudaGraphGetNodes(graph, nodes, &count));
  check(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  check(cudaGraphNodeGetDependencies(nodes[2], nullptr, nullptr, &before));
  check(cudaGraphNodeGetDependentNodes(nodes[1], nullptr, nullptr, &after));
  require(count == 3 && nodes[3] == nullptr && edges == 2 && before == 1 && after == 1, "its own nodes and edges");
}

void loops() {
  float *sum = filled(1, 0x1p25F), *left = filled(1, 5);
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  check(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
  check(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphNode_t node;
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  check(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  add_ones<<<1024, 256, 0, stream>>>(sum);
  count_down<<<1, 1, 0, stream>>>(loop.conditional.handle, left);
  check(cudaStreamEndCapture(stream, nullptr));
  check(cudaGraphLaunch(instance_of(graph), stream));
  expect(sum, {0x1p25F + 5 * kItems}, "the body of a loop");
}

/// These keep their own adds.
void left_alone() {
  float *sum = filled(1, 0), *seen = filled(1, 0);
  int blocks, multiprocessors;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add_and_meet, 256, 0));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  void* arguments[] = {&sum, &seen};
  check(cudaLaunchCooperativeKernel(add_and_meet, blocks * multiprocessors, 256, arguments));
  expect(seen, {256.0F * blocks * multiprocessors}, "a sum that all blocks wait for");
  float* watched = reinterpret_cast<float*>(new_flag());
  volatile int* flag = new_flag();
  add_for_host<<<1, 32>>>(watched, flag);
  while (*static_cast<volatile float*>(watched) != 32) continue;
  *flag = 1;
  check(cudaDeviceSynchronize());
}

void large_arguments() {
  Launch a;
  check(cudaMemset(a.values, 0, 4 * kItems));
  add_with_large_arguments<<<kItems / 256, 256>>>({a.values, {}, a.words, a.sums});
  expect(a.sums, a.problem.old, "arguments that leave no room");
}

/// CUDA asks such a program to load its kernels beforehand.
void beside_waiter() {
  float* sum = filled(1, 0);
  cudaFuncAttributes unused;
  check(cudaFuncGetAttributes(&unused, add_ones));
  volatile int* flag = new_flag();
  wait_for<<<1, 1, 0, new_stream()>>>(flag);
  add_ones<<<2, 32, 0, new_stream()>>>(sum);
  *flag = 1;
  expect(sum, {64}, "a first launch while another kernel waits for the host");
}

int main(int, char** argv) {
  const std::map<std::string, void (*)()> programs{{"calls", calls},
                                                   {"attributes", attributes},
                                                   {"threads", threads},
                                                   {"graphs", graphs},
                                                   {"instances", instances},
                                                   {"loops", loops},
                                                   {"updates", updates},
                                                   {"left_alone", left_alone},
                                                   {"large_arguments", large_arguments},
                                                   {"beside_waiter", beside_waiter}};
  programs.at(argv[1])();
}
