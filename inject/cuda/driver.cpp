#include "cuda/driver.hpp"

#include <string>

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

u64 current_context_id() {
  unsigned long long id = 0;
  CALL(cuCtxGetId, nullptr, &id);
  return id;
}

CUdevice current_device() {
  CUdevice device = 0;
  CALL(cuCtxGetDevice, &device);
  return device;
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  CALL(cuFuncGetAttribute, &value, attribute, function);
  return value;
}

int attribute_of_device(CUdevice_attribute attribute) {
  int value = 0;
  CALL(cuDeviceGetAttribute, &value, attribute, current_device());
  return value;
}

}  // namespace ordito::cuda
