// Checked calls to the CUDA runtime, and owners for what it hands out.
#pragma once

#include <cuda_runtime.h>

#include <string>

#include "device.hpp"
#include "job.hpp"

namespace ordito::kernels::gpu {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Or a later, healthy launch would report this error again.
  throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

inline int current_device() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "finding the current device");
  return ordinal;
}

/// Memory of the current device. A failure to free cannot be thrown; the next checked call reports its cause.
inline Memory allocate(std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "running out of memory");
    throw OutOfMemory("cuda:" + std::to_string(current_device()) + " is out of memory: " + std::to_string(bytes >> 20) +
                      " MiB more are needed, and " + std::to_string(free >> 20) + " of " + std::to_string(total >> 20) +
                      " MiB are free");
  }
  check(status, "allocating memory");
  return {memory, cudaFree};
}

inline Memory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "allocating pinned memory");
  return {memory, cudaFreeHost};
}

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return {event, cudaEventDestroy};
}

/// Times the work that is queued on a stream, by the device's clock.
class Stopwatch {
 public:
  template <class Work>
  double seconds(cudaStream_t stream, const Work& work) {
    check(cudaEventRecord(start_.get(), stream), "starting a timer");
    work();
    check(cudaEventRecord(stop_.get(), stream), "stopping a timer");
    check(cudaEventSynchronize(stop_.get()), "running a kernel");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "reading a timer");
    return milliseconds / 1e3;
  }

 private:
  Event start_ = make_event();
  Event stop_ = make_event();
};

}  // namespace ordito::kernels::gpu
