// A ring buffer is mapped twice in a row. A thread adds through one address and, past a proxy fence, reads the other.
#include <cuda.h>

#include "expect.h"
#define DRIVER(name)                                                             \
  ([] {                                                                          \
    void* f = nullptr;                                                           \
    MUST(cudaGetDriverEntryPointByVersion(#name, &f, 12000, cudaEnableDefault)); \
    return (decltype(&name))f;                                                   \
  }())
__global__ void wrap(float* first, const float* second, float* out) {
  atomicAdd(first, 5.0f);
  asm volatile("fence.proxy.alias;" ::: "memory");
  *out = *second;
}
int main() {
  float* out = zeros<float>(1);
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  size_t bytes;
  CUmemGenericAllocationHandle memory;
  CUdeviceptr ring;
  MUST(DRIVER(cuMemGetAllocationGranularity)(&bytes, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  MUST(DRIVER(cuMemCreate)(&memory, bytes, &kind, 0));
  MUST(DRIVER(cuMemAddressReserve)(&ring, 2 * bytes, 0, 0, 0));
  for (CUdeviceptr at : {ring, ring + bytes}) MUST(DRIVER(cuMemMap)(at, bytes, 0, memory, 0));
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  MUST(DRIVER(cuMemSetAccess)(ring, 2 * bytes, &access, 1));
  MUST(cudaMemset((void*)ring, 0, bytes));
  wrap<<<1, 1>>>((float*)ring, (float*)(ring + bytes), out);
  return expect(fetched(out), 5);
}
