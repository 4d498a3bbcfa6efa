// Kernels with floating-point adds, whose right results are known by construction: `atomics NAME` exits 0 if it gets
// them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

#ifdef WITH_ACCUMULATOR
#include <ordito/exact/accumulator.hpp>
#endif

#define ITEM const int i = blockIdx.x * blockDim.x + threadIdx.x

constexpr int kItems = 1 << 18;
constexpr int kWords = 5000;

void require(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "wrong: %s\n", what), std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  check(cudaDeviceSynchronize());
  return memory;
}

template <class T>
void expect(const T* sums, const std::vector<T>& right, const char* what) {
  std::vector<T> got(right.size());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(got.data(), sums, got.size() * sizeof(T), cudaMemcpyDefault));
  require(std::memcmp(got.data(), right.data(), got.size() * sizeof(T)) == 0, what);
}

template <class T, class Bits>
T of_bits(Bits bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

/// Pairs of any size that cancel. Each word begins at 1 and gets half a step; odd ones get a speck more, and so round
/// up. The first words get infinities, both of them, NaN, and the least subnormal on top of -1.
template <class T>
struct Problem {
  Problem(int fraction, int least, int most, int run) : old(kWords, T(1.0)), right(old) {
    const auto add = [&](int word, double x) { words.push_back(word), values.push_back(T(x)); };
    for (const double sign : {1, -1}) {
      for (int i = 0; i < kItems / 2 - kWords; ++i)
        add(i / run * 7919LL % kWords,
            sign * std::ldexp(1 + i % 64 / 64.0,
                              most - static_cast<int>(i * 2654435761U % (i / 32 % 2 ? most - least : 12))));
    }
    for (int word = 4; word < kWords; ++word) {
      add(word, std::ldexp(1, -fraction - 1));
      add(word, word % 2 * std::ldexp(1, least));
      right[word] = T(1 + word % 2 * std::ldexp(1, -fraction));
    }
    for (const auto& [word, x] : {std::pair{0, -HUGE_VAL},
                                  {0, 5},
                                  {1, HUGE_VAL},
                                  {1, -HUGE_VAL},
                                  {2, std::nan("")},
                                  {2, 1},
                                  {3, -1},
                                  {3, std::ldexp(1, least)}})
      add(word, x);
    right[0] = T(-HUGE_VAL);
    right[1] = right[2] = of_bits<T>(((1ULL << (8 * sizeof(T) - fraction)) - 1) << (fraction - 1));
    right[3] = T(std::ldexp(1, least));
  }

  std::vector<T> old, right, values;
  std::vector<int> words;
};

/// With a run of 32, whole warps add to one word.
template <class Use>
void for_problems(const Use& use) {
  for (const int run : {1, 32}) {
    use(Problem<float>(23, -149, 127, run));
    use(Problem<double>(52, -1074, 1023, run));
    use(Problem<__half>(10, -24, 15, run));
    use(Problem<__nv_bfloat16>(7, -133, 127, run));
  }
}

template <class T>
__global__ void add(const T* values, const int* words, T* sums) {
  ITEM;
  atomicAdd(&sums[words[i]], values[i]);
}

struct Targets {
  int unused;
  float** sums;
};

__global__ void add_through_memory(const float* values, const int* words, Targets targets) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < kItems; i += gridDim.x * blockDim.x)
    atomicAdd(*targets.sums + words[i], values[i]);
}

__global__ void add_pairs(__half2* sums) {
  ITEM;
  atomicAdd(sums + i % 64, __floats2half2_rn(1, -0.5F));
}

__global__ void use_old_value(float* counter, float* seen, float* other) {
  ITEM;
  seen[static_cast<int>(atomicAdd(counter, 1.0F))] = 1;
  atomicAdd(other, i == 0 ? 0x1p25F : 1.0F);
}

/// `view` is `sums` under another name, which only the running kernel can tell.
__global__ void read_and_overwrite(float* sums, float* view, float* seen) {
  atomicAdd(&sums[blockIdx.x], 1.0F);
  __syncthreads();
  seen[blockIdx.x * blockDim.x + threadIdx.x] = view[blockIdx.x];
  __syncthreads();
  atomicAdd(&sums[blockIdx.x], 1e30F);
  __syncthreads();
  if (threadIdx.x == 0) view[blockIdx.x] = 7;
  __syncthreads();
  atomicAdd(&sums[blockIdx.x], 2.0F);
}

__global__ void wait_for_sum(float* sum) {
  atomicAdd(sum, 1.0F);
  while (*static_cast<volatile float*>(sum) < gridDim.x * blockDim.x) {
  }
}

/// It reads one field of a particle, and adds to the other of another.
__global__ void push(float2* particles) {
  for (int k = 0; k < 4; ++k)
    atomicAdd(&particles[threadIdx.x].y, k == 0 && blockIdx.x == 0 ? 0x1p25F : particles[(threadIdx.x + k) % 256].x);
}

/// Its twin needs more registers than a block of 1,024 threads has, unless it is told to spare them.
__global__ void use_many_registers(const float* values, float* sum) {
  float kept[48];
  for (int k = 0; k < 48; ++k) kept[k] = values[k];
  for (int k = 0; k < 48; ++k) atomicAdd(sum, kept[k] * (k + threadIdx.x + blockIdx.x == 0 ? 0x1p25F : 1));
  for (int k = 0; k < 48; ++k) atomicAdd(sum, kept[k] - kept[47 - k]);
}

#ifdef WITH_ACCUMULATOR
template <class T>
__global__ void accumulate(const T* values, const int* words, ordito::exact::Accumulator<T> sums) {
  ITEM;
  sums.add(words[i], values[i]);
}

/// The first words go through shared memory.
template <class T>
__global__ void accumulate_in_blocks(const T* values, const int* words, ordito::exact::Accumulator<T> sums, T* totals) {
  constexpr int kShared = 100;
  __shared__ int memory[ordito::exact::BlockAccumulator<T>::bytes(kShared) / 4];
  const ordito::exact::BlockAccumulator<T> block(memory, kShared);
  ITEM;
  words[i] < kShared ? block.add(words[i], values[i]) : sums.add(words[i], values[i]);
  block.flush(sums);
  block.add(threadIdx.x % kShared, T(threadIdx.x < kShared ? 2.0F : threadIdx.x < 2 * kShared ? 3.0F : 0.0F));
  block.round(totals);
}

__global__ void add_many(ordito::exact::Accumulator<float> sums) {
  ITEM;
  sums.add(0, i == 1 ? 0x1p-30F : i == 2 ? 2.0F : i == 3 ? 0.0F : i == 4 ? 2.5F : 1.5F);
}

void check_accumulators() {
  // From the second round on, the sum is an integer of over 53 bits, just past a tie.
  const ordito::exact::Accumulator<float> one(upload(std::vector<char>(1024)), 1);
  for (int k = 0; k < 2; ++k) {
    float* sum = upload(std::vector{2.5F});
    add_many<<<1 << 16, 256>>>(one);
    check(ordito::exact::round(one, sum, nullptr, true));
    expect(sum, {0x1.8p24F + 2}, "a sum of many terms");
  }
  for_problems([](const auto& problem) {
    using T = typename decltype(problem.old)::value_type;
    using Sums = ordito::exact::Accumulator<T>;
    const Sums sums(upload(std::vector<char>(Sums::bytes(kWords))), kWords);
    T* totals = upload(problem.old);
    for (const bool in_blocks : {false, true, false}) {
      T* out = upload(problem.old);
      in_blocks
          ? accumulate_in_blocks<<<kItems / 256, 256>>>(upload(problem.values), upload(problem.words), sums, totals)
          : accumulate<<<kItems / 256, 256>>>(upload(problem.values), upload(problem.words), sums);
      check(ordito::exact::round(sums, out, nullptr, true));
      expect(out, problem.right, "an accumulator's sums");
    }
    expect(totals, std::vector<T>(100, T(5.0F)), "a block's sums");
  });
}
#endif

int main(int, char** argv) {
  const Problem<float> floats(23, -149, 127, 1);
  float* values = upload(floats.values);
  int* words = upload(floats.words);
  const auto filled = [](std::size_t count, float value) { return upload(std::vector(count, value)); };
  const auto add_into = [&](float* sums, cudaStream_t stream) {
    check(cudaMemcpyAsync(sums, filled(kWords, 1), 4 * kWords, cudaMemcpyDefault, stream));
    add<<<kItems / 256, 256, 0, stream>>>(values, words, sums);
    return sums;
  };
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  const std::map<std::string, std::function<void()>> programs{
#ifdef WITH_ACCUMULATOR
      {"accumulator", check_accumulators},
#endif
      {"types",
       [] {
         for_problems([](const auto& problem) {
           auto* sums = upload(problem.old);
           add<<<kItems / 256, 256>>>(upload(problem.values), upload(problem.words), sums);
           expect(sums, problem.right, "the sums");
         });
         __half2* pairs = upload(std::vector(64, __floats2half2_rn(0, 0)));
         add_pairs<<<kItems / 256, 256>>>(pairs);
         expect(pairs, std::vector(64, __floats2half2_rn(4096, -2048)), "pairs of halves");
       }},
      {"memories",
       [&] {
         float *managed, *pinned, *large;
         check(cudaMallocManaged(&managed, 4 * kWords));
         check(cudaMallocHost(&pinned, 4 * kWords));
         check(cudaMalloc(&large, 1 << 30));
         std::size_t before, after, total;
         check(cudaMemGetInfo(&before, &total));
         for (float* sums : {managed, pinned, large + 12345, large + 777})
           expect(add_into(sums, nullptr), floats.right, "the sums");
         check(cudaMemGetInfo(&after, &total));
         std::printf("%zu MiB\n", (before - after) >> 20);
         float* sums = upload(floats.old);
         add_through_memory<<<32, 256>>>(values, words, {0, upload(std::vector{sums})});
         expect(sums, floats.right, "sums behind a pointer in memory");
       }},
      {"launches",
       [&] {
         float* sums[] = {upload(floats.old), upload(floats.old), upload(floats.old), upload(floats.old)};
         cudaGraph_t graph;
         cudaGraphExec_t ready;
         check(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
         add<<<kItems / 256, 256, 0, streams[0]>>>(values, words, sums[0]);
         add<<<kItems / 256, 256, 0, streams[1]>>>(values, words, sums[1]);
         check(cudaStreamEndCapture(streams[0], &graph));
         check(cudaGraphInstantiate(&ready, graph, 0));
         check(cudaGraphDestroy(graph));
         check(cudaGraphLaunch(ready, streams[1]));
         void* arguments[] = {&values, &words, &sums[2]};
         check(cudaLaunchKernel(add<float>, kItems / 256, 256, arguments, 0, streams[0]));
         const cudaLaunchConfig_t config{kItems / 256, 256};
         check(cudaLaunchKernelEx(&config, add<float>, values, words, sums[3]));
         for (float* each : sums) expect(each, floats.right, "the sums");
         add<<<1, 2048>>>(values, words, sums[0]);
         require(cudaGetLastError() != cudaSuccess, "a block that is too large");
         float* sum = filled(1, 1);
         use_many_registers<<<2, 1024>>>(filled(48, 1), sum);
         expect(sum, {0x1p25F + 48 * 2048}, "the sum of a large block");
       }},
      {"unseen",
       [&] {
         float* sums = upload(floats.old);
         void* arguments[] = {&values, &words, &sums};
         const cudaKernelNodeParams kernel{reinterpret_cast<void*>(add<float>), kItems / 256, 256, 0, arguments};
         cudaGraph_t graph;
         cudaGraphNode_t node;
         cudaGraphExec_t ready;
         check(cudaGraphCreate(&graph, 0));
         check(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
         check(cudaGraphInstantiate(&ready, graph, 0));
         check(cudaGraphLaunch(ready, nullptr));
         check(cudaDeviceSynchronize());
       }},
      {"readers",
       [&] {
         float *seen = filled(kItems, 0), *other = filled(1, 1), *sums = filled(kItems / 256, 3), *sum = filled(1, 0);
         use_old_value<<<kItems / 256, 256>>>(filled(1, 0), seen, other);
         expect(seen, std::vector<float>(kItems, 1), "the returned values");
         expect(other, {0x1p25F + kItems}, "the sum beside them");
         read_and_overwrite<<<kItems / 256, 256>>>(sums, sums, seen);
         expect(seen, std::vector<float>(kItems, 259), "the sums that were read");
         expect(sums, std::vector<float>(kItems / 256, 519), "the sums that were overwritten");
         wait_for_sum<<<16, 64>>>(sum);
         expect(sum, {1024}, "the sum that was waited for");
         float2* particles = upload(std::vector(256, float2{1, 1}));
         push<<<64, 256>>>(particles);
         expect(particles, std::vector(256, float2{1, 0x1p25F + 256}), "the particles");
       }},
  };
  programs.at(argv[1])();
}
