// Kernels with floating-point adds of every kind: `atomics NAME` exits 0 if it gets the right results.
#include "known_sums.cuh"

#ifdef WITH_ACCUMULATOR
#include <ordito/exact/accumulator.hpp>
#endif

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

/// Each item's term goes to three neighbouring words. The adds form a group unless reads lie between them.
template <bool kReadsBetween>
__global__ void add_triples(const float* values, const int* words, float* sums) {
  ITEM;
  const float x = values[i];
  const int word = words[i];
  for (int k = 0; k < 3; ++k) atomicAdd(sums + 3 * (kReadsBetween ? words[i] : word) + k, x);
}

/// Lanes that look at their words afterwards merge their terms.
template <bool kLooks>
__global__ void add_in_shared_memory(const float* values, const int* words, float* sums) {
  __shared__ float own[kWords];
  for (int k = threadIdx.x; k < kWords; k += blockDim.x) own[k] = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < kItems; i += blockDim.x) {
    atomicAdd(&own[words[i]], values[i]);
    if (kLooks) sums[blockIdx.x * kWords + words[i]] = own[words[i]];
  }
  __syncthreads();
  for (int k = threadIdx.x; k < kWords; k += blockDim.x) sums[blockIdx.x * kWords + k] = own[k];
}

__global__ void add_in_dynamic_memory(const float* values, const int* words, float* sums) {
  extern __shared__ float given[];
  for (int k = threadIdx.x; k < kWords; k += blockDim.x) given[k] = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < kItems; i += blockDim.x) atomicAdd(&given[words[i]], values[i]);
  __syncthreads();
  for (int k = threadIdx.x; k < kWords; k += blockDim.x) sums[blockIdx.x * kWords + k] = given[k];
}

/// Each row has three sums and other bits, and is stored and loaded as a whole. The second sum outgrows a double.
__global__ void reuse_shared_rows(uint4* out) {
  __shared__ uint4 rows[8];
  float* const sums = reinterpret_cast<float*>(&rows[threadIdx.x % 8]);
  const int place = threadIdx.x / 8;
  for (unsigned turn = 0; turn < 3; ++turn) {
    if (place == 0) rows[threadIdx.x] = {__float_as_uint(0x1p25F), __float_as_uint(turn), 0, 0xfff80001 + turn};
    __syncthreads();
    atomicAdd(sums, 1.0F);
    atomicAdd(sums + 1, place == 0 ? 1e30F : place == 31 ? -1e30F : 1.0F);
    atomicAdd(sums + 2, turn == 1 && place == 5 ? -INFINITY : 0.5F);
    __syncthreads();
    if (place == 7) out[(blockIdx.x * 3 + turn) * 8 + threadIdx.x % 8] = rows[threadIdx.x % 8];
    __syncthreads();
  }
}

__constant__ float factor;
__device__ float in_module[kWords];
__global__ void add_to_variable(const float* values, const int* words) {
  ITEM;
  atomicAdd(&in_module[words[i]], factor == 1 ? values[i] : 0);  // Fast math would flush a product.
}

/// It leaves a sum on every page, and reaches them from the end.
__global__ void add_backwards(float* end) {
  ITEM;
  atomicAdd(end - 1 - i / 4 * 1024LL, i % 4 == 0 ? 0x1p24F : 1.0F);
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

/// Each turn reads three words that the last one added to. Some of those lie in two pages.
__global__ void double_in_turns(float3* points, float3* view, int turns) {
  ITEM;
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    const float3 seen = view[i];
    atomicAdd(&points[i].x, seen.x), atomicAdd(&points[i].y, seen.y), atomicAdd(&points[i].z, seen.z);
  }
}

/// Without its sum, the word would lead far outside the table.
__global__ void follow_sum(float* places, float* view, float* table, float* seen) {
  ITEM;
  atomicAdd(&places[i], 0x1p40F);
  seen[i] = table[static_cast<long long>(view[i]) + i % 7];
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
  const auto add_into = [&](float* sums, cudaStream_t stream) {
    check(cudaMemcpyAsync(sums, filled(kWords, 1), 4 * kWords, cudaMemcpyDefault, stream));
    add<<<kItems / 256, 256, 0, stream>>>(values, words, sums);
    return sums;
  };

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
      {"groups",
       [] {
         for (const int run : {1, 3, 32}) {
           const Problem<float> problem(23, -149, 127, run);
           std::vector<float> right;
           for (const float sum : problem.right) right.insert(right.end(), 3, sum);
           for (const auto kernel : {add_triples<false>, add_triples<true>}) {
             float* sums = filled(3 * kWords, 1);
             kernel<<<kItems / 256, 256>>>(upload(problem.values), upload(problem.words), sums);
             expect(sums, right, ("neighbouring sums, in runs of " + std::to_string(run)).c_str());
           }
         }
       }},
      {"shared",
       [&] {
         std::vector<float> right;
         for (int block = 0; block < 300; ++block) right.insert(right.end(), floats.right.begin(), floats.right.end());
         float* sums = filled(right.size(), 0);
         for (int k = 0; k < 2; ++k) add_in_shared_memory<false><<<300, 256>>>(values, words, sums);
         expect(sums, right, "sums in shared memory");
         add_in_shared_memory<true><<<300, 256>>>(values, words, sums);
         expect(sums, right, "merged sums in shared memory");
         sums = filled(right.size(), 0);
         add_in_dynamic_memory<<<300, 256, 4 * kWords>>>(values, words, sums);
         expect(sums, right, "sums in dynamic shared memory");
         std::vector<uint4> rows;
         for (unsigned k = 0; k < 2000 * 3; ++k)
           rows.insert(
               rows.end(), 8,
               {0x4c000008, 0x41f00000 + k % 3 * 0x80000, k % 3 == 1 ? 0xff800000 : 0x41800000, 0xfff80001 + k % 3});
         uint4* out = upload(std::vector<uint4>(rows.size()));
         reuse_shared_rows<<<2000, 256>>>(out);
         expect(out, rows, "rows of shared memory");
       }},
      {"variables",
       [&] {
         float* sums;
         check(cudaMemcpyToSymbol(factor, floats.old.data(), 4));
         check(cudaMemcpyToSymbol(in_module, floats.old.data(), 4 * kWords));
         check(cudaGetSymbolAddress(reinterpret_cast<void**>(&sums), in_module));
         add_to_variable<<<kItems / 256, 256>>>(values, words);
         expect(sums, floats.right, "sums in a variable");
         float* sum = filled(1, 1);
         use_many_registers<<<2, 1024>>>(filled(48, 1), sum);
         expect(sum, {0x1p25F + 48 * 2048}, "the sum of a large block");
       }},
      // The shadow grows while the host is in each of the calls that wait for a kernel.
      {"growth",
       [&] {
         std::vector<float> right(kItems / 4 * 1024);
         for (std::size_t k = 1023; k < right.size(); k += 1024) right[k] = 0x1p24F + 4;
         float *sums = filled(right.size(), 0), *other = filled(1 << 20, 0), last;
         add_backwards<<<kItems / 256, 256>>>(sums + right.size());
         if (argv[2][0] == 'c') check(cudaMemcpy(&last, sums, 4, cudaMemcpyDefault));
         if (argv[2][0] == 'f') check(cudaFree(other));
         if (argv[2][0] == 'l') add_pairs<<<1, 1>>>(reinterpret_cast<__half2*>(other));
         if (argv[2][0] == 'p') check(cudaMallocHost(&other, 1 << 20));
         expect(sums, right, "sums on many pages");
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
         auto* points = reinterpret_cast<float3*>(filled(3 * kItems, 1));
         double_in_turns<<<kItems / 256, 256>>>(points, points, 5);
         expect(&points->x, std::vector<float>(3 * kItems, 32), "the sums that later turns read");
         std::vector<float> table{3, 1, 4, 1, 5, 9, 2}, due;
         for (int i = 0; i < kItems; ++i) due.push_back(table[i % 7]);
         for (const bool is_same : {false, true}) {
           float* places = filled(kItems, -0x1p40F);
           seen = filled(kItems, 0);
           follow_sum<<<kItems / 256, 256>>>(places, is_same ? places : filled(kItems, 0), upload(table), seen);
           expect(seen, due, "what the sums lead to");
         }
         wait_for_sum<<<16, 64>>>(sum);
         expect(sum, {1024}, "the sum that was waited for");
         float2* particles = upload(std::vector(256, float2{1, 1}));
         push<<<64, 256>>>(particles);
         expect(particles, std::vector(256, float2{1, 0x1p25F + 256}), "the particles");
       }},
  };
  programs.at(argv[1])();
}
