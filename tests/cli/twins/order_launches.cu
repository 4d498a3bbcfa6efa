// Kernels that append, in the ways that programs launch them. Each argument is a mode, which is run three times and
// gets a line `MODE right DIGEST same|varies`. A wrong result ends the program with the status 1, and a hang with
// SIGALRM.
#include <cooperative_groups.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "known_sums.cuh"

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 kBlock = 256, kSums = 256;
u64 digest;

/// All that is read counts in the digest.
template <class T>
std::vector<T> download(const T* memory, std::size_t count) {
  std::vector<T> values(count);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDefault));
  digest = 31 * digest + std::hash<std::string_view>{}({reinterpret_cast<char*>(values.data()), count * sizeof(T)});
  return values;
}

template <class T = u32>
T* zeros(std::size_t count) {
  return upload(std::vector<T>(count));
}

__host__ __device__ bool is_kept(u32 item) { return item * 2654435761U >> 30 != 0; }
__host__ __device__ float weight_of(u32 item) { return 0.1F * (1 + item % 7); }

/// Is to get those of the items below `size` that are kept.
struct List {
  explicit List(u32 size) : size(size), length(zeros(1)), items(zeros(size)) {}

  __device__ void offer(u32 item) const {
    if (item < size && is_kept(item)) items[atomicAdd(length, 1)] = item;
  }

  std::vector<u32> verify() const {
    const u32 count = download(length, 1)[0];
    require(count <= size, "the list is too long");
    const auto found = download(items, count);
    std::vector<bool> seen(size);
    for (const u32 item : found) require(item < size && !seen[item], "an item is there twice"), seen[item] = true;
    for (u32 item = 0; item < size; ++item) require(seen[item] == is_kept(item), "an item is lost, or is not kept");
    return found;
  }

  u32 size, *length, *items;
};

/// Its kernel has adds of floats too.
struct WeighedList : List {
  explicit WeighedList(u32 size) : List(size), sums(zeros<float>(kSums)) {}

  void verify() const {
    List::verify();
    std::vector<double> right(kSums);
    for (u32 item = 0; item < size; ++item) right[item % kSums] += weight_of(item);
    const auto found = download(sums, kSums);
    for (u32 k = 0; k < kSums; ++k) require(std::abs(found[k] - right[k]) <= 3e-4 * right[k], "a sum is wrong");
  }

  float* sums;
};

__global__ void append(WeighedList list, const u32* turn) {
  ITEM;
  const u32 item = i + (turn != nullptr ? *turn * gridDim.x * blockDim.x : 0);
  list.offer(item);
  if (item < list.size) atomicAdd(&list.sums[item % kSums], weight_of(item));
}

u32 blocks_for(u32 items, u32 block = kBlock) { return (items + block - 1) / block; }

/// A kernel node that appends, in so many turns.
struct Appending {
  explicit Appending(u32 size, u32 block = kBlock, u32* turn = nullptr, u32 turns = 1)
      : list(size),
        turn(turn),
        node{reinterpret_cast<void*>(append), blocks_for(size, block * turns), block, 0, arguments, nullptr} {}

  cudaGraphNode_t add_to(cudaGraph_t graph) const {
    cudaGraphNode_t added;
    check(cudaGraphAddKernelNode(&added, graph, nullptr, 0, &node));
    return added;
  }

  WeighedList list;
  u32* turn;
  void* arguments[2] = {&list, &turn};
  cudaKernelNodeParams node;
};

cudaGraph_t new_graph() {
  cudaGraph_t graph;
  check(cudaGraphCreate(&graph, 0));
  return graph;
}

cudaGraphExec_t instance_of(cudaGraph_t graph) {
  cudaGraphExec_t instance;
  check(cudaGraphInstantiate(&instance, graph));
  return instance;
}

constexpr u32 kTurns = 4;

__global__ void end_turn(cudaGraphConditionalHandle goes_on, u32* turn) {
  cudaGraphSetConditional(goes_on, ++*turn < kTurns);
}

/// Two branches in the body of a loop, and two beside it.
void loop() {
  const cudaGraph_t graph = new_graph();
  cudaGraphConditionalHandle goes_on;
  check(cudaGraphConditionalHandleCreate(&goes_on, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams condition = {cudaGraphNodeTypeConditional};
  condition.conditional.handle = goes_on;
  condition.conditional.type = cudaGraphCondTypeWhile;
  condition.conditional.size = 1;
  cudaGraphNode_t node;
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &condition));
  const cudaGraph_t body = condition.conditional.phGraph_out[0];

  u32* turn = zeros(1);
  Appending large(1'500'000, kBlock, turn, kTurns), small(30'000, 100, turn, kTurns), beside(400'000), tiny(50);
  const cudaGraphNode_t branches[] = {large.add_to(body), small.add_to(body)};
  void* arguments[] = {&goes_on, &turn};
  const cudaKernelNodeParams end{reinterpret_cast<void*>(end_turn), 1, 1, 0, arguments, nullptr};
  check(cudaGraphAddKernelNode(&node, body, branches, 2, &end));
  beside.add_to(graph), tiny.add_to(graph);
  check(cudaGraphLaunch(instance_of(graph), new_stream()));
  for (const Appending* each : {&large, &small, &beside, &tiny}) each->list.verify();
}

/// One node gets larger and smaller grids, and other blocks, in each of three ways.
void updates() {
  Appending first(20'000), by_graph(600'000), in_instance(3'000, 64), larger(700'000, 512), in_graph(90'000, 96);
  const cudaGraph_t graph = new_graph(), other = new_graph();
  const cudaGraphNode_t node = first.add_to(graph);
  const cudaGraphExec_t instance = instance_of(graph);
  const cudaStream_t stream = new_stream();
  check(cudaGraphLaunch(instance, stream));
  for (const Appending* each : {&in_instance, &larger}) {
    check(cudaGraphExecKernelNodeSetParams(instance, node, &each->node));
    check(cudaGraphLaunch(instance, stream));
  }
  by_graph.add_to(other);
  cudaGraphExecUpdateResultInfo result;
  check(cudaGraphExecUpdate(instance, other, &result));
  check(cudaGraphLaunch(instance, stream));
  check(cudaGraphKernelNodeSetParams(node, &in_graph.node));
  check(cudaGraphLaunch(instance_of(graph), stream));
  for (const Appending* each : {&first, &in_instance, &larger, &by_graph, &in_graph}) each->list.verify();
}

/// The last of the streams launches what it has captured.
void streams() {
  const cudaStream_t all[] = {new_stream(), new_stream(), cudaStreamPerThread, new_stream()};
  std::vector<WeighedList> lists;
  for (u32 k = 0; k < 12; ++k) lists.emplace_back(k % 3 == 0 ? 400'000 + k : 5'000 * k);
  for (u32 k = 0; k < lists.size(); ++k) {
    const cudaStream_t stream = all[k % 4];
    if (k % 4 == 3) check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    append<<<blocks_for(lists[k].size), kBlock, 0, stream>>>(lists[k], nullptr);
    if (k % 4 != 3) continue;
    cudaGraph_t graph;
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphLaunch(instance_of(graph), stream));
  }
  for (const WeighedList& list : lists) list.verify();
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

__global__ void append_and_reverse(List list, u32* reversed) {
  ITEM;
  for (u32 item = i; item < list.size; item += gridDim.x * blockDim.x) list.offer(item);
  cooperative_groups::this_grid().sync();
  const u32 length = *list.length;
  for (u32 k = i; k < length; k += gridDim.x * blockDim.x) reversed[k] = list.items[length - 1 - k];
}

/// With as many blocks as the GPU holds.
void cooperative() {
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, append_and_reverse, kBlock, 0));
  List list(700'000);
  u32* reversed = zeros(list.size);
  void* arguments[] = {&list, &reversed};
  check(cudaLaunchCooperativeKernel(append_and_reverse, each * attribute(cudaDevAttrMultiProcessorCount), kBlock,
                                    arguments));
  const auto items = list.verify(), found = download(reversed, items.size());
  require(std::equal(items.rbegin(), items.rend(), found.begin()), "a block passed the barrier early");
}

/// The first thread gets it.
__device__ __forceinline__ u32 sum_in_block(u32 value) {
  __shared__ u32 parts[kBlock / 32];
  for (u32 step = 16; step != 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
  __syncthreads();
  for (u32 warp = 1; threadIdx.x == 0 && warp < kBlock / 32; ++warp) value += parts[warp];
  return value;
}

/// The results are the ticket counter, the sum, and the block that was last.
__global__ void sum_by_last_block(volatile u32* parts, u32* results) {
  ITEM;
  __shared__ bool is_last;
  u32 sum = sum_in_block(3U * i);
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(results, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  sum = 0;
  for (u32 k = threadIdx.x; k < gridDim.x; k += kBlock) sum += parts[k];
  sum = sum_in_block(sum);
  if (threadIdx.x == 0) results[1] = sum, results[2] = blockIdx.x;
}

void last_block() {
  for (const u64 blocks : {1, 70, 5000}) {
    u32* results = zeros(3);
    sum_by_last_block<<<blocks, kBlock>>>(zeros(blocks), results);
    const auto found = download(results, 3);
    require(found[0] == 0 && found[1] == static_cast<u32>(3 * blocks * kBlock * (blocks * kBlock - 1) / 2),
            "the last block's sum is wrong");
  }
}

constexpr u64 kOwnCount = 1ULL << 32, kWholeCount = 2ULL << 32;

/// A tile tells its own count, adds up those before it, and tells the whole.
template <bool kDrawsTile>
__global__ void count_by_look_back(List list, u32* tickets, volatile u64* counts) {
  __shared__ u32 tile;
  if (threadIdx.x == 0) tile = kDrawsTile ? atomicAdd(tickets, 1) : blockIdx.x;
  __syncthreads();
  const u32 item = tile * kBlock + threadIdx.x;
  u32 count = __syncthreads_count(is_kept(item));
  if (threadIdx.x == 0) {
    counts[tile] = kOwnCount + count;
    u64 seen = 0;
    for (u32 earlier = tile; earlier-- != 0 && seen < kWholeCount; count += static_cast<u32>(seen))
      while ((seen = counts[earlier]) == 0) continue;
    counts[tile] = kWholeCount + count;
  }
  list.offer(item);
}

void look_back() {
  constexpr u32 kTiles = 2500;
  for (const auto kernel : {count_by_look_back<true>, count_by_look_back<false>}) {
    const List list(kTiles * kBlock);
    u64* counts = zeros<u64>(kTiles);
    kernel<<<kTiles, kBlock>>>(list, zeros(1), counts);
    list.verify();
    u32 item = 0, count = 0;
    for (const u64 found : download(counts, kTiles)) {
      for (u32 k = 0; k < kBlock; ++k) count += is_kept(item++);
      require(found == kWholeCount + count, "a tile's count is wrong");
    }
  }
}

/// All of the state is needed after each ticket. The GPU draws the tickets, and the host is given them.
__host__ __device__ __forceinline__ u32 churned(u32 seed, u32* tickets, [[maybe_unused]] u32* counter) {
  constexpr u32 kState = 48;
  u32 state[kState];
  for (u32 k = 0; k < kState; ++k) state[k] = seed = seed * 69069 + (seed >> 7) + k;
  for (u32 turn = 0; turn < 3; ++turn) {
#ifdef __CUDA_ARCH__
    tickets[turn] = atomicAdd(counter, 1);
#endif
    seed += tickets[turn];
    for (u32 k = 0; k < kState; ++k) seed = state[k] = state[k] * (seed | 1) + (seed >> 9);
  }
  return seed;
}

__global__ void __launch_bounds__(1024) churn(u32* counter, u32* tickets, u32* results) {
  ITEM;
  results[i] = churned(i, tickets + 3 * i, counter);
}

void registers() {
  constexpr u32 kThreads = 150 * 1024;
  u32 *tickets = zeros(3 * kThreads), *results = zeros(kThreads);
  churn<<<kThreads / 1024, 1024>>>(zeros(1), tickets, results);
  auto drawn = download(tickets, 3 * kThreads), found = download(results, kThreads);
  std::vector<bool> seen(drawn.size());
  for (const u32 ticket : drawn)
    require(ticket < seen.size() && !seen[ticket], "a ticket is wrong"), seen[ticket] = true;
  for (u32 i = 0; i < kThreads; ++i) require(found[i] == churned(i, &drawn[3 * i], nullptr), "a register was lost");
}

/// A block gathers its items from the end of its shared memory down, and moves them at once. Two words are counters.
__global__ void append_through_shared(List list, u32 words) {
  extern __shared__ u32 memory[];
  if (threadIdx.x == 0) memory[0] = 0;
  __syncthreads();
  for (u32 k = threadIdx.x; k < words - 2; k += blockDim.x) {
    const u32 item = blockIdx.x * (words - 2) + k;
    if (item < list.size && is_kept(item)) memory[words - 1 - atomicAdd(memory, 1)] = item;
  }
  __syncthreads();
  if (threadIdx.x == 0) memory[1] = atomicAdd(list.length, memory[0]);
  __syncthreads();
  for (u32 k = threadIdx.x; k < memory[0]; k += blockDim.x) list.items[memory[1] + k] = memory[words - 1 - k];
}

/// Up to 48 KiB a program need not ask.
void through_shared(int bytes) {
  if (bytes > 48 << 10)
    check(cudaFuncSetAttribute(append_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  const List list(150 * (bytes / 4));
  append_through_shared<<<blocks_for(list.size, bytes / 4 - 2), 512, bytes>>>(list, bytes / 4);
  list.verify();
}

int most_shared() { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

__global__ void __cluster_dims__(2) append_in_clusters(List list) {
  ITEM;
  __shared__ u32 first;
  const auto cluster = cooperative_groups::this_cluster();
  if (threadIdx.x == 0) first = i;
  cluster.sync();
  list.offer(*cluster.map_shared_rank(&first, cluster.block_rank() ^ 1) + threadIdx.x);
  cluster.sync();
}

__global__ void append_in_system(List list) {
  ITEM;
  if (is_kept(i)) list.items[atomicAdd_system(list.length, 1)] = i;
}

__global__ void append_at_named_barriers(List list) {
  ITEM;
  __shared__ u32 items[kBlock];
  items[threadIdx.x] = i;
  asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory");
  list.offer(items[threadIdx.x ^ 32]);
}

__device__ __noinline__ u32 next_slot(u32* length) { return atomicAdd(length, 1); }

__global__ void append_by_call(List list) {
  ITEM;
  if (is_kept(i)) list.items[next_slot(list.length)] = i;
}

void all_items(void (*kernel)(List)) {
  const List list(2000 * kBlock);
  kernel<<<2000, kBlock>>>(list);
  list.verify();
}

/// Stretches of items have none, few or many that do anything.
__host__ __device__ bool is_rare(u32 item) {
  const u32 stretch = item >> 19 & 3;
  return (item * 2654435761U >> 8) % (stretch == 0 ? 200 : stretch == 1 ? 1 << 24 : stretch == 2 ? 6 : 2) == 1;
}

__global__ void append_few(WeighedList list, u32* visits) {
  const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 first = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x * blockDim.y * blockDim.z + thread;
  for (u32 item = first; item < list.size; item += gridDim.x * gridDim.y * blockDim.x * blockDim.y * blockDim.z) {
    if (!is_rare(item)) continue;
    if (item % 5 == 0) ++visits[item];
    if (item % 5 == 1) atomicAdd(&list.sums[item % kSums], 0.25F);
    for (u32 k = 1; k < item % 5; ++k) list.items[atomicAdd(list.length, 1)] = item;
  }
}

void few() {
  constexpr u32 kItems = 8 << 20;
  for (const auto& [blocks, threads] : {std::pair{dim3(kItems / 256), dim3(256)}, {dim3(300, 200), dim3(7, 5, 2)}}) {
    const WeighedList list(kItems);
    u32* visits = zeros(kItems);
    append_few<<<blocks, threads>>>(list, visits);
    std::vector<u32> counts = download(visits, kItems);
    std::vector<float> sums = download(list.sums, kSums);
    for (const u32 item : download(list.items, download(list.length, 1)[0])) ++counts.at(item);
    for (u32 item = 0; item < kItems; ++item) {
      require(counts[item] == (!is_rare(item) ? 0 : item % 5 == 0 ? 1 : item % 5 - 1), "an item ran twice, or never");
      if (is_rare(item) && item % 5 == 1) sums[item % kSums] -= 0.25F;
    }
    require(sums == std::vector<float>(kSums), "a sum is wrong");
  }
}

/// The first block waits for the host, and the host for the last block.
__global__ void append_when_told(List list, volatile u32* has_come, const volatile u32* may_go) {
  ITEM;
  if (i == 0)
    while (*may_go == 0) continue;
  __syncthreads();
  list.offer(i);
  if (i == list.size - 1) *has_come = 1, __threadfence_system();
}

void host_wait() {
  u32* words = nullptr;
  check(cudaMallocHost(&words, 256));
  volatile u32 *has_come = words, *may_go = words + 32;
  *has_come = *may_go = 0;
  const List list(5000 * kBlock);
  append_when_told<<<5000, kBlock>>>(list, has_come, may_go);
  check(cudaGetLastError());
  while (*has_come == 0) cudaStreamQuery(nullptr);
  *may_go = 1;
  list.verify();
}

int main(int count, char** words) {
  const std::map<std::string, std::function<void()>> modes = {
      {"loop", loop},
      {"updates", updates},
      {"streams", streams},
      {"cooperative", cooperative},
      {"last_block", last_block},
      {"look_back", look_back},
      {"registers", registers},
      {"few", few},
      {"shared", [] { through_shared(48 << 10), through_shared(most_shared() - (16 << 10)); }},
      {"all_shared", [] { through_shared(most_shared()); }},
      {"clusters", [] { all_items(append_in_clusters); }},
      {"system", [] { all_items(append_in_system); }},
      {"named_barriers", [] { all_items(append_at_named_barriers); }},
      {"call", [] { all_items(append_by_call); }},
      {"host_wait", host_wait},
  };
  for (const std::string& mode : std::vector<std::string>(words + 1, words + count)) {
    require(modes.count(mode) != 0, "there is no such mode");
    std::printf("%s ", mode.c_str());
    std::fflush(stdout);
    alarm(15);
    std::set<u64> digests;
    for (int run = 0; run < 3; ++run) digest = 0, modes.at(mode)(), digests.insert(digest);
    std::printf("right %016llx %s\n", digest, digests.size() == 1 ? "same" : "varies");
  }
}
