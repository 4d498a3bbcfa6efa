// Half of a warp adds and the other half reads. Each half calls __syncwarp in its own branch, as Volta and later allow,
// and the whole block meets again at the end. The second kernel does the same with two warps and block.sync().
#include <cooperative_groups.h>

#include "expect.h"
template <bool kWarps>
__global__ void roles(float* total, float* out) {
  __shared__ float seen;
  const auto meet = [] { kWarps ? cooperative_groups::this_thread_block().sync() : __syncwarp(); };
  if (threadIdx.x < blockDim.x / 2) {
    atomicAdd(total, 1.0f);
    meet();
  } else {
    meet();
    if (threadIdx.x == blockDim.x / 2) seen = *total;
  }
  __syncthreads();
  if (threadIdx.x == 0) *out = seen;
}
int main() {
  float *totals = zeros<float>(2), *out = zeros<float>(2);
  roles<false><<<1, 32>>>(totals, out);
  roles<true><<<1, 64>>>(totals + 1, out + 1);
  return expect(100 * fetched(out) + fetched(out + 1), 1632);
}
