// Opens CUDA devices, and lends them to calls that bring their own stream.
#include <dlfcn.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "backends/cuda/backend.cuh"
#include "backends/device_on.hpp"

namespace ordito::kernels {
namespace gpu {

extern "C" __device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function,
                                        size_t size);

/// It is never cleared, since the context does not outlive its being set.
__device__ i32 fatal_fault;

struct AssertNoFault {
  __device__ void operator()(std::size_t /*item*/) const {
    if (fatal_fault != 0) __assertfail("index out of bounds", "ordito", 0, "scatter", 1);
  }
};

i32* Backend::fatal_fault_flag() {
  void* address = nullptr;
  check(cudaGetSymbolAddress(&address, fatal_fault), "finding a flag");
  return static_cast<i32*>(address);
}

void Backend::assert_no_fault() { for_each(1, AssertNoFault{}); }

}  // namespace gpu

namespace {

/// A context's scratch, and the point in some stream after which it is free.
struct Workspace {
  Workspace(int ordinal, unsigned long long context) : context_id(context), device(ordinal) {}

  unsigned long long context_id;
  DeviceOn<gpu::Backend> device;
  gpu::Event released = gpu::make_event(cudaEventDisableTiming);
  unsigned long long stream_id = 0;
};

/// The runtime has no word for contexts, and has loaded the driver by now.
unsigned long long current_context_id() {
  using GetId = int(void* context, unsigned long long* id);
  static auto* const get_id = reinterpret_cast<GetId*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetId"));
  unsigned long long id = 0;
  if (get_id == nullptr) throw Error("the CUDA driver is older than that of CUDA 12");
  if (get_id(nullptr, &id) == 0) return id;
  gpu::check(cudaSetDevice(gpu::current_device()), "starting the device");
  if (get_id(nullptr, &id) != 0) throw Error("CUDA failed while identifying the context");
  return id;
}

/// A call takes a workspace that its own stream used last, or else an idle one, so streams never wait for each other.
/// One that brings its own scratch takes any.
class WorkspacePool {
 public:
  std::list<Workspace> take(cudaStream_t stream, bool needs_scratch) {
    const unsigned long long context_id = current_context_id();
    unsigned long long stream_id = 0;
    if (needs_scratch) gpu::check(cudaStreamGetId(stream, &stream_id), "identifying the stream");
    std::list<Workspace> taken;
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::find_if(free_.begin(), free_.end(), [&](const Workspace& workspace) {
        return workspace.context_id == context_id &&
               (!needs_scratch || workspace.stream_id == stream_id || is_idle(workspace));
      });
      if (found != free_.end()) taken.splice(taken.end(), free_, found);
    }
    if (taken.empty()) taken.emplace_back(gpu::current_device(), context_id);
    if (needs_scratch) taken.front().stream_id = stream_id;
    return taken;
  }

  void give_back(std::list<Workspace>& taken) {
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

/// One call on the caller's stream. While that is being captured, scratch is allocated and freed inside the graph.
class Visit {
 public:
  Visit(cudaStream_t stream, const ScratchAllocator& allocator, bool waits, bool keeps_zeros)
      : stream_(stream), allocator_(allocator) {
    cudaStreamCaptureStatus status{};
    gpu::check(cudaStreamIsCapturing(stream, &status), "asking about the stream");
    if (status != cudaStreamCaptureStatusNone && waits)
      throw Error(
          "a call that checks its input waits for the stream, so it cannot be captured in a graph; turn the check off");
    if (status != cudaStreamCaptureStatusNone && !allocator_) {
      allocator_ = [this](std::size_t bytes) {
        gpu::check(cudaMallocAsync(&in_graph_.emplace_back(), bytes, stream_), "allocating in a graph");
        return in_graph_.back();
      };
    }
    has_own_scratch_ = status == cudaStreamCaptureStatusNone && (keeps_zeros || !allocator_);
    taken_ = pool().take(stream, has_own_scratch_);
    device().backend().use_stream(stream, allocator_ ? &allocator_ : nullptr, has_own_scratch_);
  }

  /// A failure here shows at the caller's next use of the stream.
  ~Visit() {
    for (void* memory : in_graph_) cudaFreeAsync(memory, stream_);
    if (has_own_scratch_) cudaEventRecord(taken_.front().released.get(), stream_);
    pool().give_back(taken_);
  }

  DeviceOn<gpu::Backend>& device() { return taken_.front().device; }

 private:
  /// Otherwise asking about an event, or allocating, would break the capture of some other stream.
  struct Relaxed {
    Relaxed() { cudaThreadExchangeStreamCaptureMode(&mode); }
    ~Relaxed() { cudaThreadExchangeStreamCaptureMode(&mode); }

    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  };

  Relaxed relaxed_;
  cudaStream_t stream_;
  ScratchAllocator allocator_;
  bool has_own_scratch_ = false;
  std::vector<void*> in_graph_;
  std::list<Workspace> taken_;
};

bool is_waited_for(const Task& task) {
  if (const auto* const listed = std::get_if<OperationJob>(&task)) return listed->job.checking == Checking::waits;
  const auto& own = std::get<LibraryJob>(task);
  if (const auto* const gathered = std::get_if<GatherJob>(&own)) return gathered->job.checking == Checking::waits;
  return std::holds_alternative<TopologyJob>(own);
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

void start_on_stream(const Task& task, cuda::Stream stream, const ScratchAllocator& allocator) {
  const auto* const listed = std::get_if<OperationJob>(&task);
  Visit visit(stream, allocator, is_waited_for(task), listed != nullptr && listed->job.keeps_zeros);
  visit.device().start(task);
}

void release_stream_scratch() { pool().clear(); }

}  // namespace ordito::kernels
