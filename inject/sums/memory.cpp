#include "sums/memory.hpp"

namespace ordito::atomics {

cuda::Span take_memory(cuda::u64 bytes) {
  constexpr std::size_t kAlignment = 2 << 20;
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle memory = 0;
  if (DRIVER(cuCtxGetDevice)(&kind.location.id) != CUDA_SUCCESS ||
      DRIVER(cuMemCreate)(&memory, bytes, &kind, 0) != CUDA_SUCCESS)
    return {};
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr address = 0;
  const bool is_mapped = DRIVER(cuMemAddressReserve)(&address, bytes, kAlignment, 0, 0) == CUDA_SUCCESS &&
                         DRIVER(cuMemMap)(address, bytes, 0, memory, 0) == CUDA_SUCCESS &&
                         DRIVER(cuMemSetAccess)(address, bytes, &access, 1) == CUDA_SUCCESS;
  DRIVER(cuMemRelease)(memory);  // Its mapping holds it.
  if (is_mapped) return {address, bytes};
  if (address != 0) release_memory({address, bytes});
  return {};
}

void release_memory(cuda::Span span) {
  DRIVER(cuMemUnmap)(span.address, span.bytes);
  DRIVER(cuMemAddressFree)(span.address, span.bytes);
}

}  // namespace ordito::atomics
