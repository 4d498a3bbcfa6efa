// Sums whose right results are known by construction.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#define ITEM const int i = blockIdx.x * blockDim.x + threadIdx.x

constexpr int kItems = 1 << 18;
constexpr int kWords = 5000;

inline void require(bool holds, const char* what) {
  if (!holds) std::fprintf(stderr, "wrong: %s\n", what), std::exit(1);
}

inline void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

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
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(got.data(), sums, got.size() * sizeof(T), cudaMemcpyDefault));
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::memcmp(&got[i], &right[i], sizeof(T)) == 0) continue;
    if constexpr (std::is_convertible_v<T, float>)
      std::fprintf(stderr, "word %zu is %a, not %a\n", i, static_cast<float>(got[i]), static_cast<float>(right[i]));
    require(false, what);
  }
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

inline float* filled(std::size_t count, float value) { return upload(std::vector(count, value)); }

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}
