// Kernels that append, insert and lock with atomics, as people write them. The benchmark runs this plainly and under
// the preset `order`. It prints a line for each kernel: its name, the median seconds, the distinct results of 9, and
// "right" or "wrong". With an argument it runs only those whose name has that in it.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <set>
#include <string>
#include <vector>

using u32 = unsigned;
using u64 = unsigned long long;
using Words = std::vector<u32>;

#define ITEM const u32 i = blockIdx.x * blockDim.x + threadIdx.x

constexpr u32 kBlock = 256, kMillion = 1 << 20;
cudaStream_t stream;
u32* inputs;
std::string wanted;
bool all_are_right = true;

void check(cudaError_t status) {
  if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), std::exit(1);
}

template <class T>
T* allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return memory;
}

template <class T>
std::vector<T> download(const T* memory, std::size_t count) {
  std::vector<T> values(count);
  check(cudaStreamSynchronize(stream));
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDefault));
  return values;
}

__host__ __device__ u32 input_of(u32 i) {
  u64 x = (i + 1ULL) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x >> 32;
}

__global__ void make_inputs(u32* inputs) {
  ITEM;
  inputs[i] = input_of(i);
}

__global__ void digest(const u32* words, u32 count, u64* parts) {
  ITEM;
  u64 part = 0;
  for (u32 k = i; k < count; k += gridDim.x * blockDim.x) part = (part ^ part >> 29 ^ words[k]) * 0x9e3779b97f4a7c15;
  parts[i] = part * (2 * i + 1);
}

/// A graph has several launches, each with cleared words of its own for its atomics, and all with the same lists.
void measure(const std::string& name, u32 word_count, u32 list_count, const std::function<void(u32*, u32*)>& launch,
             const std::function<bool(const Words&, const Words&)>& is_right) {
  if (name.find(wanted) == std::string::npos) return;
  constexpr u32 kLaunches = 8, kParts = 1 << 16;
  const u32 stride = (word_count + 63) / 64 * 64, total = kLaunches * stride + list_count;
  u32* words = allocate<u32>(total);
  u32* lists = words + kLaunches * stride;
  u64* parts = allocate<u64>(kParts);
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (u32 k = 0; k < kLaunches; ++k) launch(words + k * stride, lists);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&instance, graph));
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::set<u64> distinct;
  std::vector<float> times(9);
  for (float& time : times) {
    check(cudaMemsetAsync(lists, 0, 4ULL * list_count, stream));
    check(cudaMemsetAsync(words, 0, 4ULL * kLaunches * stride, stream));
    check(cudaEventRecord(start, stream));
    check(cudaGraphLaunch(instance, stream));
    check(cudaEventRecord(stop, stream));
    digest<<<kParts / kBlock, kBlock, 0, stream>>>(words, total, parts);
    const auto found = download(parts, kParts);
    distinct.insert(std::accumulate(found.begin(), found.end(), 0ULL));
    check(cudaEventElapsedTime(&time, start, stop));
  }
  std::sort(times.begin(), times.end());
  const bool right = is_right(download(lists - stride, word_count), download(lists, list_count));
  all_are_right &= right;
  std::printf("%s\t%g\t%zu\t%s\n", name.c_str(), times[4] / 1e3 / kLaunches, distinct.size(),
              right ? "right" : "wrong");
  std::fflush(stdout);
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
  check(cudaFree(words));
  check(cudaFree(parts));
}

struct Lists {
  u32 count, room, width = 1;  ///< A record has `width` words, and the first is its item.

  [[nodiscard]] u32 words() const { return count * room * width; }

  /// Whether each item is once in the list that `list_of` gives, and in none if that is `count`.
  template <class ListOf>
  bool hold(u32 items, const ListOf& list_of, const Words& lengths, const Words& records) const {
    std::vector<bool> seen(items);
    for (u32 list = 0; list < count; ++list) {
      if (lengths[list] > room) return false;
      for (u32 slot = 0; slot < lengths[list]; ++slot) {
        const u32 item = records[(list * room + slot) * width];
        if (item >= items || seen[item] || list_of(item) != list) return false;
        seen[item] = true;
      }
    }
    for (u32 item = 0; item < items; ++item)
      if (seen[item] != (list_of(item) != count)) return false;
    return true;
  }
};

template <u32 kOneIn>
__global__ void compact(const u32* inputs, u32* length, u32* kept) {
  ITEM;
  if (inputs[i] % kOneIn == 0) kept[atomicAdd(length, 1)] = i;
}

template <u32 kOneIn = 2>
void measure_compaction(const std::string& size, u32 items) {
  measure(
      "compaction, " + size, 1, items,
      [&](u32* length, u32* kept) { compact<kOneIn><<<items / kBlock, kBlock, 0, stream>>>(inputs, length, kept); },
      [&](const Words& length, const Words& kept) {
        return Lists{1, items}.hold(
            items, [](u32 i) { return input_of(i) % kOneIn != 0; }, length, kept);
      });
}

constexpr u32 kPairsInWorld = 125;

/// Half of the pairs have none.
__host__ __device__ u32 contacts_of(u32 input) { return input >> 31 ? 1 + (input >> 28 & 7) : 0; }

__device__ float3 searched(float3 d, u32 steps) {
  for (u32 step = 0; step < steps; ++step) {
    d = {d.y - d.z * d.x + 0.1F, d.z + d.x * d.y - 0.3F, d.x - d.y * d.z + 0.2F};
    const float shrink = rsqrtf(d.x * d.x + d.y * d.y + d.z * d.z + 1e-4F);
    d = {d.x * shrink, d.y * shrink, d.z * shrink};
  }
  return d;
}

/// A search of uneven length for a direction, and a short one for each contact.
template <bool kHasWorlds>
__global__ void collide(const u32* inputs, u32 room, u32* lengths, float4* contacts) {
  ITEM;
  const u32 input = inputs[i], world = kHasWorlds ? i / kPairsInWorld : 0;
  float3 d = searched({input % 1024 / 1024.0F, input / 1024 % 1024 / 1024.0F, 1}, 100 + input % 300);
  // The length of d is 1 at most, but the compiler must finish the search to know.
  const u32 count = d.x > 2 ? 0 : contacts_of(input);
  for (u32 k = 0; k < count; ++k) {
    d = searched(d, 8);
    const u32 slot = atomicAdd(&lengths[world], 1);
    if (slot >= room) return;
    float4* contact = contacts + 2 * (world * room + slot);
    contact[0] = {__uint_as_float(8 * i + k), d.x, d.y, d.z};
    contact[1] = {d.y * d.z, d.z * d.x, d.x * d.y, 1};
  }
}

template <bool kHasWorlds>
void measure_contacts(const std::string& name, u32 pairs, Lists lists) {
  const auto world_of = [&](u32 contact) {
    return contact % 8 >= contacts_of(input_of(contact / 8)) ? lists.count : kHasWorlds * (contact / 8 / kPairsInWorld);
  };
  measure(
      "contacts, " + name, lists.count, lists.words(),
      [&](u32* lengths, u32* contacts) {
        collide<kHasWorlds>
            <<<pairs / kBlock, kBlock, 0, stream>>>(inputs, lists.room, lengths, reinterpret_cast<float4*>(contacts));
      },
      [&](const Words& lengths, const Words& contacts) { return lists.hold(8 * pairs, world_of, lengths, contacts); });
}

__host__ __device__ u32 cell_of(u32 input, u32 cells) { return static_cast<u64>(input) * cells >> 32; }

__global__ void fill_cells(const u32* inputs, Lists cells, u32* lengths, u32* members) {
  ITEM;
  const u32 cell = cell_of(inputs[i], cells.count), slot = atomicAdd(&lengths[cell], 1);
  if (slot < cells.room) members[cell * cells.room + slot] = i;
}

void measure_cells(const std::string& size, u32 count) {
  const Lists cells{count, 2 * kMillion / count + 24};
  measure(
      "cell lists, 1M into " + size, count, cells.words(),
      [&](u32* lengths, u32* members) {
        fill_cells<<<kMillion / kBlock, kBlock, 0, stream>>>(inputs, cells, lengths, members);
      },
      [&](const Words& lengths, const Words& members) {
        return cells.hold(
            kMillion, [&](u32 i) { return cell_of(input_of(i), count); }, lengths, members);
      });
}

/// Some keys come twice, and none is 0.
__host__ __device__ u32 key_of(u32 input, u32 slots) { return 1 + (input & (slots - 1)); }

__host__ __device__ u32 home_of(u32 key, u32 slots) { return input_of(~key) & (slots - 1); }

__global__ void insert(const u32* inputs, u32 slots, u32* table) {
  ITEM;
  const u32 key = key_of(inputs[i], slots);
  for (u32 slot = home_of(key, slots);; slot = (slot + 1) & (slots - 1)) {
    const u32 found = table[slot] != 0 ? table[slot] : atomicCAS(&table[slot], 0, key);
    if (found == 0 || found == key) return;
  }
}

/// A search finds each key, and the table has nothing else.
bool has_the_keys(const Words& table, u32 items) {
  const u32 slots = table.size();
  std::vector<bool> found(slots);
  for (u32 i = 0; i < items; ++i) {
    const u32 key = key_of(input_of(i), slots);
    u32 slot = home_of(key, slots);
    for (u32 steps = 0; table[slot] != key; slot = (slot + 1) % slots)
      if (table[slot] == 0 || ++steps == slots) return false;
    found[slot] = true;
  }
  return std::count(found.begin(), found.end(), false) == std::count(table.begin(), table.end(), 0U);
}

void measure_insertion(const std::string& size, u32 items) {
  measure(
      "hash insertion, " + size, 2 * items, 1,
      [&](u32* table, u32*) { insert<<<items / kBlock, kBlock, 0, stream>>>(inputs, 2 * items, table); },
      [&](const Words& table, const Words&) { return has_the_keys(table, items); });
}

__global__ void append_under_lock(const u32* inputs, Lists cells, u32* locks, volatile u32* lengths, u32* members) {
  ITEM;
  const u32 cell = cell_of(inputs[i], cells.count);
  for (bool is_done = false; !is_done;) {
    if (atomicCAS(&locks[cell], 0, 1) != 0) continue;
    __threadfence();
    const u32 slot = lengths[cell];
    members[cell * cells.room + slot] = i;
    lengths[cell] = slot + 1;
    __threadfence();
    is_done = atomicExch(&locks[cell], 0) != 0;
  }
}

void measure_locks() {
  constexpr u32 kItems = 1 << 16, kLocks = 4096;
  const Lists cells{kLocks, 64};
  measure(
      "spin locks, 65k on 4,096", 2 * kLocks, cells.words(),
      [&](u32* words, u32* members) {
        append_under_lock<<<kItems / kBlock, kBlock, 0, stream>>>(inputs, cells, words + kLocks, words, members);
      },
      [&](const Words& words, const Words& members) {
        return std::count(words.begin() + kLocks, words.end(), 0U) == kLocks &&
               cells.hold(
                   kItems, [&](u32 i) { return cell_of(input_of(i), kLocks); }, words, members);
      });
}

int main(int count, char** arguments) {
  wanted = count > 1 ? arguments[1] : "";
  check(cudaStreamCreate(&stream));
  inputs = allocate<u32>(16 * kMillion);
  make_inputs<<<16 * kMillion / kBlock, kBlock, 0, stream>>>(inputs);
  measure_compaction("16k", 1 << 14);
  measure_compaction("1M", kMillion);
  measure_compaction("16M", 16 * kMillion);
  measure_compaction<256>("one in 256 of 16M", 16 * kMillion);
  measure_contacts<false>("one counter", kMillion, {1, 3 * kMillion, 8});
  measure_contacts<true>("8,192 worlds", 8192 * kPairsInWorld, {8192, 480, 8});
  measure_cells("64", 64);
  measure_cells("4,096", 4096);
  measure_cells("100k", 100'000);
  measure_insertion("16k", 1 << 14);
  measure_insertion("1M", kMillion);
  measure_locks();
  return all_are_right ? 0 : 1;
}
