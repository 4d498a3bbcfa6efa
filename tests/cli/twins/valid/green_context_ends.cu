// The first adds run in a green context, which is then destroyed. Larger ones follow in the primary context.
#include <cuda.h>

#include <chrono>

#include "expect.h"
#define DRIVER(name)                                                             \
  ([] {                                                                          \
    void* f = nullptr;                                                           \
    MUST(cudaGetDriverEntryPointByVersion(#name, &f, 12050, cudaEnableDefault)); \
    return (decltype(&name))f;                                                   \
  }())
__global__ void spread(float* words) { atomicAdd(words + 4096ull * blockIdx.x, 1.0f); }
int main() {
  constexpr int kPages = 2048;
  float* words = zeros<float>(4096ull * kPages);
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUstream stream;
  unsigned groups = 1;
  MUST(DRIVER(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  MUST(DRIVER(cuDevSmResourceSplitByCount)(&part, &groups, &all, nullptr, 0, 16));
  MUST(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1));
  MUST(DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  MUST(DRIVER(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
  spread<<<kPages / 4, 32, 0, stream>>>(words);
  MUST(cudaGetLastError());
  MUST(cudaStreamSynchronize(stream));
  MUST(cudaStreamDestroy(stream));
  MUST(DRIVER(cuGreenCtxDestroy)(green));
  spread<<<kPages, 32>>>(words);
  MUST(cudaGetLastError());
  const float first = fetched(words);
  MUST(cudaFree(words));
  return expect(first, 64);
}
