#include "twins/request.hpp"

#include <cstring>

#include "cuda/launch.hpp"
#include "protocol.hpp"

namespace ordito::atomics {
namespace {

/// CUDA 12.N reads PTX 8.N, and 13.N reads 9.N. But 12.6 has no version of its own, so 12.8 has 8.7.
int newest_ptx() {
  int version = 0;
  CALL(cuDriverGetVersion, &version);
  const int minor = version % 1000 / 10;
  return (version / 1000 - 4) * 10 + (version / 1000 == 12 && minor > 5 ? minor - 1 : minor);
}

std::string words_for_borrowing() {
  const char* given = std::getenv(protocol::kBorrowPtx);
  return given == nullptr ? "" : given;
}

void check_assembly(CUresult result, const char* log, const char* call) {
  if (result != CUDA_SUCCESS && *log != 0)
    throw Refusal(Reason::unassembled, std::string(log, std::strcspn(log, "\n")));
  cuda::check(result, call);
}

}  // namespace

LoadedCode::LoadedCode(const cuda::Image& image, CUfunction function, int registers)
    : request{cuda::symbol_of(function),
              10 * cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
              cuda::attribute_of(function, CU_FUNC_ATTRIBUTE_PTX_VERSION),
              newest_ptx(),
              registers,
              words_for_borrowing()},
      architecture(cuda::attribute_of(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION)),
      code(cuda::code_in(image.bytes, architecture, request.source)) {}

CUmodule loaded_module(const std::string& code) {
  std::array<char, 1024> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), inject::at<void>(log.size() - 1)};
  CUmodule module = nullptr;
  check_assembly(DRIVER(cuModuleLoadDataEx)(&module, code.c_str(), 2, options.data(), values.data()), log.data(),
                 "cuModuleLoadDataEx");
  return module;
}

std::string assembled(std::string ptx, int registers) {
  std::array<char, 1024> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_MAX_REGISTERS};
  std::array<void*, 3> values{log.data(), inject::at<void>(log.size() - 1), inject::at<void>(registers)};
  const unsigned limits = registers == 0 ? 0 : 1;
  CUlinkState state = nullptr;
  CALL(cuLinkCreate, 2 + limits, options.data(), values.data(), &state);
  void* cubin = nullptr;
  std::size_t size = 0;
  CUresult result = DRIVER(cuLinkAddData)(state, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "twin", limits,
                                          &options[2], &values[2]);
  if (result == CUDA_SUCCESS) result = DRIVER(cuLinkComplete)(state, &cubin, &size);
  std::string bytes(static_cast<const char*>(cubin), size);
  DRIVER(cuLinkDestroy)(state);
  check_assembly(result, log.data(), "cuLinkComplete");
  return bytes;
}

}  // namespace ordito::atomics
