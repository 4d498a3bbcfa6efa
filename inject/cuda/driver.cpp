#include "cuda/driver.hpp"

#include "interpose/originals.hpp"

namespace ordito::cuda {

void* find_in_driver(const char* name) {
  void* function = dlopen(kDriver, RTLD_LAZY) == nullptr ? nullptr : interpose::look_in(kDriver, name);
  if (function == nullptr)
    throw Obstacle(std::string("the CUDA driver lacks ") + name + "; ordito needs that of CUDA 12.5 or later");
  return function;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  DRIVER(cuGetErrorName)(result, &name);
  throw Obstacle(std::string(call) + " gave " + (name == nullptr ? "an unknown error" : name));
}

InContext::InContext(CUcontext context) {
  if (context == nullptr || context == current_context()) return;
  CALL(cuCtxPushCurrent, context);
  pushed_ = true;
}

InContext::~InContext() {
  CUcontext ours = nullptr;
  if (pushed_) DRIVER(cuCtxPopCurrent)(&ours);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent)(&context);
  return context;
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  CALL(cuFuncGetAttribute, &value, attribute, function);
  return value;
}

int attribute_of_device(CUdevice_attribute attribute) {
  CUdevice device = 0;
  int value = 0;
  CALL(cuCtxGetDevice, &device);
  CALL(cuDeviceGetAttribute, &value, attribute, device);
  return value;
}

}  // namespace ordito::cuda
