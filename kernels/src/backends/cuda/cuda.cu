// Opens CUDA devices, and lends them to calls that bring their own stream.
#include <algorithm>
#include <list>
#include <mutex>

#include "backends/cuda/backend.cuh"
#include "backends/device_on.hpp"

namespace ordito::kernels {
namespace {

/// A device's scratch, and the point in some stream after which it is free.
struct Workspace {
  explicit Workspace(int ordinal) : ordinal(ordinal), device(ordinal) {}

  int ordinal;
  DeviceOn<gpu::Backend> device;
  gpu::Event released = gpu::make_event(cudaEventDisableTiming);
  unsigned long long stream_id = 0;
};

/// A call takes a workspace that its own stream used last, or else an idle one, so streams never wait for each other.
class WorkspacePool {
 public:
  std::list<Workspace> take(cudaStream_t stream) {
    const int ordinal = gpu::current_device();
    unsigned long long stream_id = 0;
    gpu::check(cudaStreamGetId(stream, &stream_id), "identifying the stream");
    std::list<Workspace> taken;
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::find_if(free_.begin(), free_.end(), [&](const Workspace& workspace) {
        return workspace.ordinal == ordinal && (workspace.stream_id == stream_id || is_idle(workspace));
      });
      if (found != free_.end()) taken.splice(taken.end(), free_, found);
    }
    if (taken.empty()) taken.emplace_back(ordinal);
    taken.front().stream_id = stream_id;
    taken.front().device.backend().use_stream(stream);
    return taken;
  }

  void give_back(std::list<Workspace>& taken, cudaStream_t stream) {
    gpu::check(cudaEventRecord(taken.front().released.get(), stream), "marking the stream");
    const std::lock_guard lock(mutex_);
    free_.splice(free_.begin(), taken);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    for (const Workspace& workspace : free_) gpu::check(cudaEventSynchronize(workspace.released.get()), "waiting");
    free_.clear();
  }

 private:
  static bool is_idle(const Workspace& workspace) {
    const cudaError_t status = cudaEventQuery(workspace.released.get());
    if (status != cudaErrorNotReady) gpu::check(status, "checking earlier work");
    return status == cudaSuccess;
  }

  std::mutex mutex_;
  std::list<Workspace> free_;
};

/// Never destroyed: the CUDA runtime may be gone before static destructors run.
WorkspacePool& pool() {
  static auto* const instance = new WorkspacePool;
  return *instance;
}

}  // namespace

CudaStatus cuda_status() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return {0, "no NVIDIA driver is installed"};
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return {count};
  static_cast<void>(cudaGetLastError());
  return {0, cudaGetErrorString(status)};
}

std::unique_ptr<Device> open_cuda(int ordinal) {
  const CudaStatus status = cuda_status();
  if (ordinal >= status.devices) {
    throw Error("cannot use cuda:" + std::to_string(ordinal) + ": " +
                (status.devices == 0 ? status.reason + "; try --device sim"
                                     : "the last device is cuda:" + std::to_string(status.devices - 1)));
  }
  gpu::check(cudaSetDevice(ordinal), "selecting the device");
  return std::make_unique<DeviceOn<gpu::Backend>>(ordinal);
}

void start_on_stream(const Operation& operation, const Job& job, bool validate, cuda::Stream stream) {
  std::list<Workspace> taken = pool().take(stream);
  if (validate) taken.front().device.validate(operation, job);
  taken.front().device.start(operation, job);
  pool().give_back(taken, stream);
}

void release_stream_scratch() { pool().clear(); }

}  // namespace ordito::kernels
