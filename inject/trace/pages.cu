// A block for each page. The lists lie in pinned memory, where the host writes and reads them.
#include "replay/pages.hpp"

using namespace ordito::replay;

extern "C" __global__ void digest_pages(const Span* pages, u64* digests, Targets targets, u64 low, u64 high) {
  __shared__ Span page;
  __shared__ unsigned long long total;
  if (threadIdx.x == 0) page = pages[blockIdx.x], total = 0;
  __syncthreads();
  u64 sum = digest_share(page, threadIdx.x, blockDim.x, targets, low, high);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
  __syncthreads();
  if (threadIdx.x == 0) digests[blockIdx.x] = total;
}

extern "C" __global__ void move_pages(const Move* moves) {
  __shared__ Move move;
  if (threadIdx.x == 0) move = moves[blockIdx.x];
  __syncthreads();
  move_share(move, threadIdx.x, blockDim.x);
}
