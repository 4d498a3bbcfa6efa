// The CUDA driver's own functions, past any that take their place.
#pragma once

#include <cuda.h>

#include "basics.hpp"

#define ORDITO_QUOTED(name) #name
#define ORDITO_IN_DRIVER(type, symbol)                                   \
  reinterpret_cast<type>([] {                                            \
    static void* const kFunction = ordito::cuda::find_in_driver(symbol); \
    return kFunction;                                                    \
  }())
/// A function of the driver, such as DRIVER(cuMemAlloc), in the form that cuda.h names.
#define DRIVER(name) ORDITO_IN_DRIVER(decltype(&(name)), ORDITO_QUOTED(name))
/// Calls it, and throws an Obstacle if it fails.
#define CALL(name, ...) ordito::cuda::check(DRIVER(name)(__VA_ARGS__), #name)

namespace ordito::cuda {

using inject::Obstacle;
using inject::Span;
using inject::u64;

constexpr const char* kDriver = "libcuda.so.1";

/// Loads the driver if need be, and throws if it lacks the function.
[[nodiscard]] void* find_in_driver(const char* name);

void check(CUresult result, const char* call);

/// While it lives, this thread's allocations and queries do not break a capture that is under way.
class Relaxed {
 public:
  Relaxed() { DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_); }
  ~Relaxed() { DRIVER(cuThreadExchangeStreamCaptureMode)(&mode_); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Makes a context this thread's while it lives. Null leaves the one that is.
class InContext {
 public:
  explicit InContext(CUcontext context);
  ~InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  bool pushed_ = false;
};

[[nodiscard]] CUcontext current_context();
/// Unlike its handle, no later context has it.
[[nodiscard]] u64 current_context_id();
[[nodiscard]] CUdevice current_device();
[[nodiscard]] int attribute_of(CUfunction function, CUfunction_attribute attribute);
[[nodiscard]] int attribute_of_device(CUdevice_attribute attribute);

}  // namespace ordito::cuda
