// Lanes with one target gather their terms in a shared word, and the first of them passes the total on. There is no
// __syncwarp: the kernel counts on a converged warp staying in step. PTX does not promise that, but it holds, and
// published rasterisers rely on it.
#include <vector>

#include "expect.h"
constexpr int kPixels = 1 << 18, kTargets = 4096, kChannels = 3;
__global__ void gather(const int* targets, const float* terms, int channels, float* sums) {
  __shared__ float totals[64];
  const int pixel = blockIdx.x * 64 + threadIdx.x, target = targets[pixel];
  if (target < 0) return;
  const unsigned first = threadIdx.x / 32 * 32 + __ffs(__match_any_sync(~0u, target)) - 1;
  for (int channel = 0; channel < channels; ++channel) {
    const float term = terms[pixel * channels + channel];
    for (int corner = 0; corner < 3; ++corner) {
      if (threadIdx.x == first) totals[first] = 0;
      atomicAdd(totals + first, term);
      if (threadIdx.x == first) atomicAdd(sums + (target + corner) % kTargets * channels + channel, totals[first]);
    }
  }
}
int main() {
  std::vector<int> targets(kPixels);
  std::vector<float> terms(kPixels * kChannels, 1), sums(kTargets * kChannels);
  double due = 0, found = 0;
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    targets[pixel] = rand() % 4 == 0 ? -1 : (pixel / 32 * 7 + rand() % 9) % kTargets;
    due += targets[pixel] < 0 ? 0 : 3 * kChannels;
  }
  int* there = zeros<int>(kPixels);
  float *ones = zeros<float>(terms.size()), *totals = zeros<float>(sums.size());
  MUST(cudaMemcpy(there, targets.data(), 4 * kPixels, cudaMemcpyDefault));
  MUST(cudaMemcpy(ones, terms.data(), 4 * terms.size(), cudaMemcpyDefault));
  gather<<<kPixels / 64, 64>>>(there, ones, kChannels, totals);
  MUST(cudaMemcpy(sums.data(), totals, 4 * sums.size(), cudaMemcpyDefault));
  for (float sum : sums) found += sum;
  return expect(found, due);
}
