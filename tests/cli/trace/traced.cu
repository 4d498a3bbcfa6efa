// Programs for test_trace.py, which builds this: traced NAME. Each prints what a replay that is not undone would
// change.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

constexpr int kBlocks = 1024;
constexpr int kThreads = 256;

__device__ int in_module;
__managed__ int managed_variable;

__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void count_through(int** place) { atomicAdd(*place, 1); }
__global__ void count_in_variables(int* out) {
  static int in_function;
  *out = ++in_module + ++in_function + ++managed_variable;
}
__global__ void say(const int* counter) { printf("said %d\n", *counter); }
__global__ void use_heap(void** place) { *place = malloc(64); }
__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) continue;
  *flag = *flag + 1;
}
__global__ void add_floats(float* sums) { atomicAdd(&sums[threadIdx.x], 1.0F / (1 + blockIdx.x)); }
__global__ void take_places(int* counter, int* out) {
  out[atomicAdd(counter, 1)] = blockIdx.x * kThreads + threadIdx.x;
}
__global__ void race(int* out) { out[threadIdx.x] = blockIdx.x; }

__constant__ cudaSurfaceObject_t image;
__global__ void count_on_surface(int* out) { surf2Dwrite(*out = surf2Dread<int>(image, 4, 1) + 1, image, 4, 1); }
__global__ void write_clock_on_surface() { surf2Dwrite(static_cast<int>(clock()), image, 0, 0); }
__global__ void count_at(int* base, long offset) { atomicAdd(base + offset, 1); }

// Each place in a graph has a kernel of its own name.
template <int kPlace>
__global__ void tally(int* counter) {
  atomicAdd(counter, kPlace + 1);
}
template <int kPlace>
__global__ void sum_if(float* sums, const int* given, int wanted) {
  if (*given == wanted) atomicAdd(&sums[threadIdx.x], 1.0F / (1 + blockIdx.x));
}
__global__ void choose(const cudaGraphConditionalHandle* handle, const int* value) {
  cudaGraphSetConditional(*handle, *value);
}
__global__ void next_round(cudaGraphConditionalHandle again, cudaGraphConditionalHandle is_third, int* round, int all) {
  cudaGraphSetConditional(again, ++*round < all);
  cudaGraphSetConditional(is_third, *round == 3);
}
__global__ void sum_and_stop(float* sums, cudaGraphConditionalHandle again) {
  atomicAdd(&sums[threadIdx.x], 1.0F / (1 + blockIdx.x));
  if (blockIdx.x + threadIdx.x == 0) cudaGraphSetConditional(again, 0);
}
__global__ void meet(volatile int* own, const volatile int* other) {
  for (*own = 1; *other == 0;) continue;
}

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorName(error));
  std::exit(3);
}

template <class T = int>
T* filled(std::size_t size = 1, int byte = 0) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, size * sizeof(T)));
  check(cudaMemset(memory, byte, size * sizeof(T)));
  check(cudaDeviceSynchronize());
  return memory;
}

int* pinned() {
  int* memory = nullptr;
  check(cudaMallocHost(&memory, sizeof(int)));
  return &(*memory = 0);
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void print(const int* counter) {
  check(cudaGetLastError());  // A launch fails while another test fills the card.
  int value = 0;
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(&value, counter, sizeof value, cudaMemcpyDefault));
  std::printf("counted %d\n", value);
  std::fflush(stdout);
}

void add_in_any_order() { add_floats<<<kBlocks, kThreads>>>(filled<float>(kThreads)); }

void every_kind_of_memory() {
  int* managed = nullptr;
  check(cudaMallocManaged(&managed, sizeof(int)));
  std::vector<int> registered(4096);
  check(cudaHostRegister(registered.data(), 4096 * sizeof(int), cudaHostRegisterDefault));
  int* pooled = nullptr;
  check(cudaMallocAsync(&pooled, sizeof(int), nullptr));
  check(cudaMemset(pooled, 0, sizeof(int)));
  int** place = filled<int*>();
  for (int* counter : {filled(), pinned(), managed, registered.data(), pooled}) {
    check(cudaMemcpy(place, &counter, sizeof counter, cudaMemcpyDefault));
    for (int i = 0; i < 3; ++i) count<<<2, 32>>>(counter), count_through<<<2, 32>>>(place);
    print(counter);
  }
  check(cudaHostUnregister(registered.data()));
  int* out = filled();
  for (int i = 0; i < 2; ++i) count_in_variables<<<1, 1>>>(out), say<<<1, 1>>>(out);
  print(out);
  check(cudaDeviceReset());
  count<<<2, 32>>>(out = filled());
  print(out);
}

/// The host also keeps writing pinned memory that no kernel is given.
void threads() {
  int* counter = filled();
  volatile int* busy = pinned();
  std::vector<std::thread> all;
  all.emplace_back([=] {
    for (int i = 0; i < 300'000'000; ++i) *busy = *busy + 1;
  });
  for (int t = 0; t < 4; ++t) {
    all.emplace_back([=, stream = new_stream()] {
      for (int i = 0; i < 500; ++i) count<<<2, 32, 0, stream>>>(counter);
    });
  }
  for (std::thread& each : all) each.join();
  print(counter);
  print(const_cast<int*>(busy));
}

void wait_for_host(bool from_another_thread) {
  int* flag = pinned();
  std::thread other([=] { from_another_thread ? static_cast<void>(usleep(700'000), *flag = 1) : void(); });
  wait_for<<<1, 1>>>(flag);
  if (!from_another_thread) *static_cast<volatile int*>(flag) = 1;
  other.join();
  print(flag);
}

void graph_with_new_arguments() {
  const cudaStream_t stream = new_stream();
  float* sums = filled<float>(kThreads);
  cudaGraphExec_t executable = nullptr;
  for (int* counter : {filled(), pinned()}) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cudaMemsetAsync(sums, 0, kThreads * sizeof(float), stream));
    count<<<2, 32, 0, stream>>>(counter);
    add_floats<<<kBlocks, kThreads, 0, stream>>>(sums);
    check(cudaStreamEndCapture(stream, &graph));
    cudaGraphExecUpdateResultInfo info{};
    check(executable == nullptr ? cudaGraphInstantiate(&executable, graph)
                                : cudaGraphExecUpdate(executable, graph, &info));
    check(cudaGraphDestroy(graph));
    for (int i = 0; i < 3; ++i) check(cudaGraphLaunch(executable, stream));
    print(counter);
  }
}

void graph_with_new_kernel() {
  const cudaStream_t stream = new_stream();
  float* sums = filled<float>(kThreads);
  int* counter = filled();
  cudaGraphExec_t executable = nullptr;
  for (const bool is_last : {false, true}) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    is_last ? add_floats<<<kBlocks, kThreads, 0, stream>>>(sums) : count<<<2, 32, 0, stream>>>(counter);
    check(cudaStreamEndCapture(stream, &graph));
    cudaGraphExecUpdateResultInfo info{};
    check(is_last ? cudaGraphExecUpdate(executable, graph, &info) : cudaGraphInstantiate(&executable, graph));
    for (int i = 0; i < (is_last ? 1 : 20); ++i) check(cudaGraphLaunch(executable, stream));
  }
  print(counter);
}

void surface(bool varies) {
  cudaResourceDesc where{};
  const auto format = cudaCreateChannelDesc<int>();
  check(cudaMallocArray(&where.res.array.array, &format, 4, 3, cudaArraySurfaceLoadStore));
  check(cudaMemcpy2DToArray(where.res.array.array, 0, 0, filled(12), 16, 16, 3, cudaMemcpyDefault));
  cudaSurfaceObject_t handle = 0;
  check(cudaCreateSurfaceObject(&handle, &where));
  check(cudaMemcpyToSymbol(image, &handle, sizeof handle));
  int* out = filled();
  for (int i = 0; i < 2; ++i) count_on_surface<<<1, 1>>>(out);
  if (varies) write_clock_on_surface<<<1, 1>>>();
  check(cudaFreeArray(where.res.array.array));
  count<<<1, 1>>>(out);
  print(out);
}

void pointers_outside() {
  int* managed = nullptr;
  check(cudaMallocManaged(&managed, sizeof(int)));
  count_at<<<1, 1>>>(managed - (1L << 33), 1L << 33);
  print(managed);
  int* counter = pinned();
  for (int i = 0; i < 4; ++i) count_at<<<1, 1>>>(counter - 1000, 1000);
  print(counter);
}

using Work = std::function<void(cudaStream_t)>;

cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  return graph;
}

void capture(cudaGraph_t graph, const Work& work) {
  const cudaStream_t stream = new_stream();
  check(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
  work(stream);
  check(cudaStreamEndCapture(stream, &graph));
}

cudaGraphExec_t executable_of(cudaGraph_t graph, const Work& work, int flags = 0) {
  capture(graph, work);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, flags));
  check(cudaGraphDestroy(graph));
  return executable;
}

cudaGraphConditionalHandle new_handle(cudaGraph_t graph, unsigned value) {
  cudaGraphConditionalHandle handle = 0;
  check(cudaGraphConditionalHandleCreate(&handle, graph, value, cudaGraphCondAssignDefault));
  return handle;
}

cudaGraph_t graph_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  return graph;
}

void branch(cudaStream_t stream, cudaGraphConditionalNodeType type, cudaGraphConditionalHandle handle,
            const std::vector<Work>& bodies) {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* before = nullptr;
  std::size_t count = 0;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &before, nullptr, &count));
  cudaGraphNodeParams made{cudaGraphNodeTypeConditional};
  made.conditional = {handle, type, static_cast<unsigned>(bodies.size())};
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph_of(stream), before, nullptr, count, &made));
  check(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
  for (std::size_t i = 0; i < bodies.size(); ++i) capture(made.conditional.phGraph_out[i], bodies[i]);
}

template <class T>
T* holding(T value) {
  T* memory = filled<T>();
  check(cudaMemcpy(memory, &value, sizeof value, cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
  return memory;
}

void conditional_body() {
  int *counter = pinned(), *out = filled();
  const cudaGraphExec_t executable = executable_of(new_graph(), [&](cudaStream_t stream) {
    branch(stream, cudaGraphCondTypeIf, new_handle(graph_of(stream), 1), {[&](cudaStream_t body) {
             count<<<2, 32, 0, body>>>(counter);
             count_in_variables<<<1, 1, 0, body>>>(out);
           }});
  });
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(executable, nullptr));
  print(counter);
  print(out);
}

template <int kPlace>
Work tally_and_sum(int* counter, const int* given, int wanted) {
  return [=, sums = filled<float>(kThreads)](cudaStream_t stream) {
    tally<kPlace><<<2, 32, 0, stream>>>(counter);
    check(cudaMemsetAsync(sums, 0, kThreads * sizeof(float), stream));
    sum_if<kPlace><<<kBlocks, kThreads, 0, stream>>>(sums, given, wanted);
  };
}

/// Places 0 and 3 never run, and 2 only in the second launch. Those from 5 on add only if the loop is followed rightly.
void every_kind_of_body(int rounds) {
  int *counter = filled(), *round = filled(), *zero = filled(), *choice = holding(1);
  const cudaGraph_t graph = new_graph();
  const auto again = new_handle(graph, 1), which = new_handle(graph, 0), never = new_handle(graph, 0);
  const auto* stored = holding(which);
  const std::vector<Work> cases{tally_and_sum<0>(counter, zero, 0), tally_and_sum<1>(counter, zero, 0),
                                tally_and_sum<2>(counter, zero, 0)};
  const std::vector<Work> sides{tally_and_sum<3>(counter, zero, 0), tally_and_sum<4>(counter, zero, 0)};
  const Work third = tally_and_sum<5>(counter, round, 3), last = tally_and_sum<6>(counter, round, rounds);
  const cudaGraphExec_t executable = executable_of(graph, [&](cudaStream_t stream) {
    check(cudaMemsetAsync(round, 0, sizeof(int), stream));
    choose<<<1, 1, 0, stream>>>(stored, choice);
    branch(stream, cudaGraphCondTypeSwitch, which, cases);
    branch(stream, cudaGraphCondTypeIf, never, sides);
    branch(stream, cudaGraphCondTypeWhile, again, {[&](cudaStream_t body) {
             const auto is_third = new_handle(graph_of(body), 0);
             next_round<<<1, 1, 0, body>>>(again, is_third, round, rounds);
             branch(body, cudaGraphCondTypeIf, is_third, {third});
           }});
    last(stream);
  });
  for (const int next : {2, 7, 7}) {
    check(cudaGraphLaunch(executable, nullptr));
    print(counter);
    check(cudaMemcpy(choice, &next, sizeof next, cudaMemcpyDefault));
  }
}

void loop_that_its_culprit_ends() {
  float* sums = filled<float>(kThreads);
  const cudaGraph_t graph = new_graph();
  const auto again = new_handle(graph, 1);
  const Work body = [&](cudaStream_t stream) { sum_and_stop<<<kBlocks, kThreads, 0, stream>>>(sums, again); };
  const cudaGraphExec_t executable =
      executable_of(graph, [&](cudaStream_t stream) { branch(stream, cudaGraphCondTypeWhile, again, {body}); });
  check(cudaGraphLaunch(executable, nullptr));
}

enum class Ending { in_graph, by_next_launch, by_program, by_other_graph };

/// The sums lie only in the graph's memory, and are added only if the fills and copies before them are right.
void graph_that_allocates(Ending ending) {
  int *out = pinned(), *kept = nullptr;
  const cudaStream_t launcher = new_stream();
  const auto work = [&](cudaStream_t stream) {
    int* scratch = nullptr;
    float* sums = nullptr;
    check(cudaMallocAsync(&scratch, 1 << 20, stream));
    check(cudaMallocAsync(&kept, 2 * sizeof(int), stream));
    check(cudaMemsetAsync(scratch, 1, 1 << 20, stream));
    check(cudaMemsetAsync(scratch + 100'001, 0, sizeof(int), stream));
    tally<0><<<2, 32, 0, stream>>>(scratch + 100'000);
    check(cudaMemcpyAsync(kept + 1, scratch + 100'000, sizeof(int), cudaMemcpyDefault, stream));
    check(cudaFreeAsync(scratch, stream));
    check(cudaMallocAsync(&sums, kThreads * sizeof(float), stream));
    check(cudaMemsetAsync(sums, 0, kThreads * sizeof(float), stream));
    sum_if<0><<<kBlocks, kThreads, 0, stream>>>(sums, kept + 1, 0x01010101 + 64);
    check(cudaMemcpyAsync(out, kept + 1, sizeof(int), cudaMemcpyDefault, stream));
    check(cudaFreeAsync(sums, stream));
    if (ending == Ending::in_graph) check(cudaFreeAsync(kept, stream));
  };
  const cudaGraphExec_t executable =
      executable_of(new_graph(), work, ending == Ending::by_next_launch ? cudaGraphInstantiateFlagAutoFreeOnLaunch : 0);
  const cudaGraphExec_t other =
      ending != Ending::by_other_graph ? nullptr : executable_of(new_graph(), [&](auto stream) {
        tally<1><<<2, 32, 0, stream>>>(kept + 1);
        check(cudaFreeAsync(kept, stream));
      });
  int** place = holding(kept + 1);
  for (int i = 0; i < 4; ++i) {
    check(cudaGraphLaunch(executable, launcher));
    print(out);
    if (ending != Ending::in_graph) count_through<<<2, 32>>>(place), print(kept + 1);
    if (ending == Ending::by_program) check(cudaFree(kept));
    if (ending == Ending::by_other_graph) check(cudaGraphLaunch(other, launcher));
    check(cudaDeviceSynchronize());
    check(cudaDeviceGraphMemTrim(0));
  }
  count<<<2, 32>>>(filled());
}

void kernels_that_wait_for_each_other() {
  int* flags = filled(2);
  const cudaGraphExec_t executable = executable_of(new_graph(), [&](cudaStream_t stream) {
    branch(stream, cudaGraphCondTypeIf, new_handle(graph_of(stream), 1), {[](cudaStream_t) {}});
    const cudaStream_t beside = new_stream();
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event));
    check(cudaEventRecord(event, stream));
    check(cudaStreamWaitEvent(beside, event));
    meet<<<1, 1, 0, stream>>>(flags, flags + 1);
    meet<<<1, 1, 0, beside>>>(flags + 1, flags);
    check(cudaEventRecord(event, beside));
    check(cudaStreamWaitEvent(stream, event));
  });
  check(cudaGraphLaunch(executable, nullptr));
  print(flags + 1);
}

/// Copies go to the device at first, must make way, and then go to the host.
void full_card() {
  constexpr std::size_t kGigabyte = std::size_t{1} << 30;
  int* counter = filled();
  filled<char>(6 * kGigabyte, 1);
  count<<<2, 32>>>(counter);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  filled<char>(free - kGigabyte);
  add_in_any_order();
  print(counter);
}

int main(int /*count*/, char** words) {
  const std::map<std::string, std::function<void()>> programs{
      {"memory", every_kind_of_memory},
      {"threads", threads},
      {"graph", graph_with_new_arguments},
      {"new_kernel", graph_with_new_kernel},
      {"surface", [] { surface(false); }},
      {"surface_varies", [] { surface(true); }},
      {"outside", pointers_outside},
      {"conditional", conditional_body},
      {"bodies", [] { every_kind_of_body(5); }},
      {"long_loop", [] { every_kind_of_body(10'000); }},
      {"loop", loop_that_its_culprit_ends},
      {"allocates", [] { graph_that_allocates(Ending::in_graph); }},
      {"keeps", [] { graph_that_allocates(Ending::by_next_launch); }},
      {"hands_over", [] { graph_that_allocates(Ending::by_program); }},
      {"frees", [] { graph_that_allocates(Ending::by_other_graph); }},
      {"meeting", kernels_that_wait_for_each_other},
      {"full", full_card},
      {"noise", add_in_any_order},
      {"reordered", [] { take_places<<<kBlocks, kThreads>>>(filled(), filled(kBlocks * kThreads)); }},
      {"changed", [] { race<<<kBlocks, kThreads>>>(filled(kThreads)); }},
      {"heap", [] { use_heap<<<1, 1>>>(filled<void*>()), print(filled()); }},
      {"waits", [] { wait_for_host(false); }},
      {"released", [] { filled(), wait_for_host(true); }},
      {"crash", [] { add_in_any_order(), std::abort(); }},
      {"sleeps", [] { add_in_any_order(), sleep(100); }},
      {"idle", [] { filled(); }},
  };
  programs.at(words[1])();
  check(cudaDeviceSynchronize());
}
