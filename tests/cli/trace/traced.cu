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

void conditional_body() {
  int *counter = pinned(), *out = filled();
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0));
  cudaGraphNodeParams condition{cudaGraphNodeTypeConditional};
  check(cudaGraphConditionalHandleCreate(&condition.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
  condition.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &condition));
  check(cudaStreamBeginCaptureToGraph(stream, condition.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  count<<<2, 32, 0, stream>>>(counter);
  count_in_variables<<<1, 1, 0, stream>>>(out);
  check(cudaStreamEndCapture(stream, nullptr));
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(executable, stream));
  print(counter);
  print(out);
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
