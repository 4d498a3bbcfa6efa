// As many blocks as fit wait for each other before they add. They poll with fetch_add(0), whose 0 is in a register.
#include <cuda/atomic>

#include "expect.h"
__global__ void work(unsigned* arrived, unsigned* late, float* sums) {
  if (threadIdx.x == 0) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> count(*arrived);
    count.fetch_add(1, cuda::memory_order_relaxed);
    const auto end = nanoseconds() + 300000000;
    while (count.fetch_add(0, cuda::memory_order_relaxed) < gridDim.x) {
      if (nanoseconds() > end) {
        atomicAdd(late, 1);
        break;
      }
    }
  }
  __syncthreads();
  for (int k = 0; k < 4; ++k) atomicAdd(sums + 4 * threadIdx.x + k, 1.0f);
}
int main() {
  unsigned *arrived = zeros<unsigned>(1), *late = zeros<unsigned>(1);
  int each, processors;
  MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, work, 256, 0));
  MUST(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  work<<<each * processors, 256>>>(arrived, late, zeros<float>(1024));
  return expect(fetched(late), 0);
}
