#include "atomics/pools.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "atomics/shadow.hpp"
#include "embed.hpp"

ORDITO_EMBED(rounding_kernels, ORDITO_BUILT "/rounding.fatbin");

namespace ordito::atomics {

Pools::Place::Place(CUstream on) : stream(on) {
  // This form is in every driver, whichever the headers name.
  using GetInfo = CUresult(CUstream, CUstreamCaptureStatus*, u64*, CUgraph*, const CUgraphNode**, std::size_t*);
  static auto* const kGetInfo = reinterpret_cast<GetInfo*>(inject::find_in_driver("cuStreamGetCaptureInfo_v2"));
  CUstreamCaptureStatus status{};
  inject::check(kGetInfo(stream, &status, &capture, &graph, nullptr, nullptr), "cuStreamGetCaptureInfo");
  if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    stream_id = reinterpret_cast<u64>(stream);  // The driver gives no id during a capture.
    return;
  }
  unsigned long long id = 0;
  CALL(cuStreamGetId, stream, &id);
  stream_id = id;
  capture = 0;
  graph = nullptr;
}

Pools::Pools() {
  CUmodule module = nullptr;
  CUdevice device = 0;
  int multiprocessors = 0;
  CALL(cuModuleLoadData, &module, rounding_kernels);
  CALL(cuModuleGetFunction, &clear_, module, "ordito_clear_pool");
  CALL(cuModuleGetFunction, &round_, module, "ordito_round_sums");
  CALL(cuStreamCreate, &own_stream_, CU_STREAM_NON_BLOCKING);
  CALL(cuCtxGetDevice, &device);
  CALL(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  blocks_ = 6 * static_cast<unsigned>(multiprocessors);
}

Pools::Pool& Pools::make(u64 bytes) {
  std::size_t available = 0;
  std::size_t total = 0;
  CALL(cuMemGetInfo, &available, &total);
  if (bytes > available / 2) bytes = most_bytes_ = available / 2;
  // A plain access takes a slow path if its entry is in use, so most stay free.
  const u64 entries = std::bit_ceil(std::max<u64>(bytes >> (kPageBits - 2), 1 << 16));
  const u64 table = divide_up(sizeof(Shadow), 256) * 256;
  const u64 list = table + entries * sizeof(Page);
  const u64 words = list + entries * sizeof(u32);
  CUdeviceptr memory = 0;
  CALL(cuMemAlloc, &memory, words + bytes);
  Shadow shadow{};
  shadow.table = at<Page>(memory + table);
  shadow.mask = entries - 1;
  shadow.list = at<u32>(memory + list);
  shadow.pool = at<u64>(memory + words);
  shadow.capacity = bytes / 8;
  Pool pool{bytes, {shadow.table, shadow.mask, at<Shadow>(memory), round_, blocks_}};
  void* argument = &memory;
  CALL(cuMemsetD8Async, memory, 0, words, own_stream_);
  CALL(cuMemcpyHtoDAsync, memory, &shadow, sizeof shadow, own_stream_);
  CALL(cuLaunchKernel, clear_, blocks_, 1, 1, kRounderThreads, 1, 1, 0, own_stream_, &argument, nullptr);
  CALL(cuStreamSynchronize, own_stream_);
  CALL(cuEventCreate, &pool.idle, CU_EVENT_DISABLE_TIMING);
  return pools_.emplace_back(std::move(pool));
}

Pools::Pool& Pools::take(const Place& place, u64 bytes) {
  const auto is_ours = [&](const Pool& pool) {
    return pool.stream == place.stream_id && pool.capture == place.capture;
  };
  const auto is_idle = [](const Pool& pool) {
    return *pool.graphs == 0 && DRIVER(cuEventQuery)(pool.idle) == CUDA_SUCCESS;
  };
  const auto suffices = [&](const Pool& pool) { return pool.bytes >= std::min(bytes, most_bytes_); };
  auto found = std::ranges::find_if(pools_, [&](const Pool& pool) { return suffices(pool) && is_ours(pool); });
  if (found != pools_.end()) return *found;
  found = std::ranges::find_if(pools_, [&](const Pool& pool) { return suffices(pool) && is_idle(pool); });
  // Freeing waits for the device, which a capture forbids.
  for (auto each = pools_.begin(); found == pools_.end() && place.graph == nullptr && each != pools_.end();) {
    if (const Pool& small = *each++; is_ours(small) || is_idle(small)) free(small);
  }
  // A little more, so that a need which creeps up does not allocate at every step.
  Pool& pool = found != pools_.end() ? *found : make(bytes + bytes / 10);
  pool.stream = place.stream_id;
  pool.capture = place.capture;
  if (place.graph == nullptr) return pool;

  using Count = std::shared_ptr<std::atomic<int>>;
  const auto release = [](void* count) { --**std::unique_ptr<Count>(static_cast<Count*>(count)); };
  CUuserObject hold = nullptr;
  ++*pool.graphs;
  CALL(cuUserObjectCreate, &hold, new Count(pool.graphs), release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  CALL(cuGraphRetainUserObject, place.graph, hold, 1, CU_GRAPH_USER_OBJECT_MOVE);
  return pool;
}

void Pools::round(const Place& place, Pool& pool, Report* report, bool measures) const {
  std::array<void*, 3> arguments{&pool.argument.shadow, &report, &measures};
  CALL(cuLaunchKernel, round_, blocks_, 1, 1, kRounderThreads, 1, 1, 0, place.stream, arguments.data(), nullptr);
  if (place.graph == nullptr) CALL(cuEventRecord, pool.idle, place.stream);
}

void Pools::free(const Pool& pool) {
  CALL(cuEventSynchronize, pool.idle);
  CALL(cuEventDestroy, pool.idle);
  CALL(cuMemFree, reinterpret_cast<CUdeviceptr>(pool.argument.shadow));
  if (pool.bytes == most_bytes_) most_bytes_ = ~u64{0};
  pools_.remove_if([&](const Pool& each) { return &each == &pool; });
}

}  // namespace ordito::atomics
