#include "atomics/request.hpp"

#include "cuda/launch.hpp"

namespace ordito::atomics {
namespace {

/// CUDA 12.N reads PTX 8.N, and 13.N reads 9.N. But 12.6 has no version of its own, so 12.8 has 8.7.
int newest_ptx() {
  int version = 0;
  CALL(cuDriverGetVersion, &version);
  const int minor = version % 1000 / 10;
  return (version / 1000 - 4) * 10 + (version / 1000 == 12 && minor > 5 ? minor - 1 : minor);
}

}  // namespace

LoadedCode::LoadedCode(const cuda::Image& image, CUfunction function, int registers)
    : request{cuda::symbol_of(function),
              10 * cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
              cuda::attribute_of(function, CU_FUNC_ATTRIBUTE_PTX_VERSION), newest_ptx(), registers},
      architecture(cuda::attribute_of(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION)),
      code(cuda::code_in(image.bytes, architecture, request.source)) {}

}  // namespace ordito::atomics
