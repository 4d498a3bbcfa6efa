// Streams that are destroyed, and threads that end, while their kernels are still queued.
#include <thread>

#include "expect.h"
__global__ void add(float* sum) { atomicAdd(sum, 1.f); }
int main() {
  constexpr int kStreams = 400;
  float* sums = zeros<float>(2 * kStreams);
  for (int k = 0; k < kStreams; ++k) {
    cudaStream_t stream;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    add<<<256, 256, 0, stream>>>(sums + k);
    MUST(cudaStreamDestroy(stream));
  }
  for (int k = kStreams; k < 2 * kStreams; ++k)
    std::thread([&] { add<<<256, 256, 0, cudaStreamPerThread>>>(sums + k); }).join();
  double total = 0;
  for (int k = 0; k < 2 * kStreams; ++k) total += fetched(sums + k);
  return expect(total, 2.0 * kStreams * 256 * 256);
}
