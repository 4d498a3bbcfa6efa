// A simulated libcuda.so.1, which runs nothing. It loads PTX, and prints each launch and each assembly.
#include "simulated_driver.hpp"

#include <cstdio>
#include <string>
#include <string_view>

struct CUlinkState_st {
  std::string ptx;
};

#define SUCCEEDS(name, ...) \
  extern "C" CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }
#define GIVES(name, Result, value, ...)                                 \
  extern "C" CUresult name(Result* result __VA_OPT__(, ) __VA_ARGS__) { \
    *result = value;                                                    \
    return CUDA_SUCCESS;                                                \
  }

// NOLINTBEGIN(readability-named-parameter, performance-no-int-to-ptr,
// readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
SUCCEEDS(cuCtxRecordEvent, CUcontext, CUevent)
SUCCEEDS(cuEventDestroy, CUevent)
SUCCEEDS(cuEventQuery, CUevent)
SUCCEEDS(cuFuncLoad, CUfunction)
SUCCEEDS(cuLaunchKernel_ptsz, CUfunction)
SUCCEEDS(cuLinkDestroy, CUlinkState)
SUCCEEDS(cuMemHostRegister, void*, size_t, unsigned)
SUCCEEDS(cuModuleUnload, CUmodule)
SUCCEEDS(cuStreamSynchronize, CUstream)
SUCCEEDS(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode*)
GIVES(cuCtxGetCurrent, CUcontext, nullptr)
GIVES(cuCtxGetDevice, CUdevice, 0)
GIVES(cuDeviceGetAttribute, int, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0,
      CUdevice_attribute which, CUdevice)
GIVES(cuDriverGetVersion, int, CUDA_VERSION)
GIVES(cuEventCreate, CUevent, nullptr, unsigned)
GIVES(cuFuncGetAttribute, int, which == CU_FUNC_ATTRIBUTE_PTX_VERSION ? 90 : 0, CUfunction_attribute which, CUfunction)
GIVES(cuFuncGetModule, CUmodule, function->module, CUfunction function)
GIVES(cuFuncGetName, const char*, function->name.c_str(), CUfunction function)
GIVES(cuMemAlloc, CUdeviceptr, 1ULL << 40, size_t)
GIVES(cuMemHostGetDevicePointer, CUdeviceptr, reinterpret_cast<CUdeviceptr>(here), void* here, unsigned)
GIVES(cuModuleGetFunction, CUfunction, (new CUfunc_st{module, name}), CUmodule module, const char* name)
GIVES(cuModuleLoadData, CUmodule, new CUmod_st{static_cast<const char*>(image)}, const void* image)
GIVES(cuModuleLoadDataEx, CUmodule, new CUmod_st{static_cast<const char*>(image)}, const void* image, unsigned,
      CUjit_option*, void**)
GIVES(cuStreamCreate, CUstream, nullptr, unsigned)

#define GIVES_LAST(name, First, Result, value)      \
  extern "C" CUresult name(First, Result* result) { \
    *result = value;                                \
    return CUDA_SUCCESS;                            \
  }
GIVES_LAST(cuCtxGetId, CUcontext, unsigned long long, 1)
GIVES_LAST(cuGetErrorName, CUresult, const char*, "a simulated error")
GIVES_LAST(cuStreamGetCtx, CUstream, CUcontext, nullptr)
GIVES_LAST(cuStreamGetGreenCtx, CUstream, CUgreenCtx, nullptr)
GIVES_LAST(cuStreamGetId, CUstream, unsigned long long, 1)
GIVES_LAST(cuStreamIsCapturing, CUstream, CUstreamCaptureStatus, CU_STREAM_CAPTURE_STATUS_NONE)

extern "C" {

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  *offset = 8 * index;
  *size = 8;
  return index < function->count_arguments() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* state) {
  *state = new CUlinkState_st;
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType, void* data, size_t, const char*, unsigned, CUjit_option*,
                       void**) {
  state->ptx = static_cast<char*>(data);
  std::puts("assembled");
  return state->ptx.find("unassemblable") == std::string::npos ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

CUresult cuLinkComplete(CUlinkState state, void** code, size_t* size) {
  *code = state->ptx.data();
  *size = state->ptx.size() + 1;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream, void**, void**) {
  std::puts(function->name.c_str());
  return CUDA_SUCCESS;
}

/// The tests give their kernels 42.
CUresult cuLaunchKernelEx(const CUlaunchConfig*, CUfunction function, void** arguments, void**) {
  if (function->name.starts_with('k') && *static_cast<const size_t*>(arguments[0]) != 42)
    return CUDA_ERROR_INVALID_VALUE;
  std::puts(function->name.c_str());
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t flags, CUdriverProcAddressQueryResult*) {
  const bool is_known =
      std::string_view(name) == "cuLaunchKernel" && flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  *function = is_known ? reinterpret_cast<void*>(&cuLaunchKernel) : nullptr;
  return CUDA_SUCCESS;
}

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}
}
// NOLINTEND(readability-named-parameter, performance-no-int-to-ptr,
// readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
