// The CUDA driver, which is loaded by the time that a inject needs it, and so is found by name.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <string>

#include "replay/machine.hpp"

#define ORDITO_QUOTED(name) #name
/// A function of the driver, such as DRIVER(cuMemAlloc), in the form that cuda.h names.
#define DRIVER(name)                                                                   \
  reinterpret_cast<decltype(&(name))>([] {                                             \
    static void* const kFunction = ordito::inject::find_in_driver(ORDITO_QUOTED(name)); \
    return kFunction;                                                                  \
  }())
/// Calls it, and throws an Obstacle if it fails.
#define CALL(name, ...) ordito::inject::check(DRIVER(name)(__VA_ARGS__), #name)

namespace ordito::inject {

using replay::Obstacle;
using replay::Span;
using replay::u64;

inline void* find_in_driver(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* function = dlsym(kDriver, name);
  if (function == nullptr)
    throw Obstacle(std::string("the CUDA driver lacks ") + name + "; ordito needs that of CUDA 12.5 or later");
  return function;
}

inline void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  DRIVER(cuGetErrorName)(result, &name);
  throw Obstacle(std::string(call) + " gave " + (name == nullptr ? "an unknown error" : name));
}

}  // namespace ordito::inject
