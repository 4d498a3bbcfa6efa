#include "sums/pool.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <thread>
#include <utility>

#include "order/stops.hpp"
#include "protocol.hpp"
#include "sums/memory.hpp"

extern "C" const char ordito_rounding[];

namespace ordito::atomics {
namespace {

constexpr u64 kFirstChunks = 2;
constexpr u64 kLeastGrowth = 16;

thread_local int own_calls = 0;

/// While one lives, a trace leaves this thread's allocations alone, and they break no capture.
class OwnCalls : cuda::Relaxed {
 public:
  OwnCalls() { ++own_calls; }
  ~OwnCalls() { --own_calls; }
};

struct Everything {
  std::mutex contexts_mutex;
  std::map<u64, Pools*> contexts;
  std::mutex pools_mutex;
  std::vector<Pool*> pools;
};

Everything& everything() {
  static auto* const kAll = new Everything;
  return *kAll;
}

Pools* existing_pools() {
  unsigned long long id = 0;
  const std::scoped_lock lock(everything().contexts_mutex);
  if (everything().contexts.empty() || DRIVER(cuCtxGetId)(nullptr, &id) != CUDA_SUCCESS) return nullptr;
  return everything().contexts.contains(id) ? everything().contexts[id] : nullptr;
}

u64 most_chunks() {
  static const u64 kMost = [] {
    const char* given = std::getenv(protocol::kShadowLimit);
    if (given == nullptr) return ~u64{0};
    char* end = nullptr;
    const u64 mebibytes = std::strtoull(given, &end, 10);
    if (*end != 0 || mebibytes == 0)
      throw cuda::Obstacle(std::string(protocol::kShadowLimit) + " must be a whole number of MiB, from 1");
    return mebibytes / (kChunkBytes >> 20);
  }();
  return kMost;
}

/// The driver aligns large allocations to a chunk, but does not promise it.
Supply::Extent extent_in(u64 begin, u64 bytes, u64 first_block) {
  const u64 chunks = divide_up(begin, kChunkBytes) * kChunkBytes;
  return {chunks, first_block + (begin + bytes - chunks) / kChunkBytes * kBlocksOfChunk};
}

/// A green context is a part of its device's primary one, and may end before that. Null if the current one is not
/// green.
CUcontext context_under_green() {
  CUgreenCtx green = nullptr;
  CUcontext primary = nullptr;
  if (DRIVER(cuStreamGetGreenCtx)(nullptr, &green) != CUDA_SUCCESS || green == nullptr) return nullptr;
  const CUdevice device = cuda::current_device();
  CALL(cuDevicePrimaryCtxRetain, &primary, device);
  CALL(cuDevicePrimaryCtxRelease, device);
  return primary;
}

void serve_for_ever() {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  pthread_setname_np(pthread_self(), "ordito-shadows");
  constexpr int kQuickRounds = 200;
  std::vector<Pool*> pools;
  for (int quiet = 0;; usleep(quiet < kQuickRounds ? 20 : 1000)) {
    if (const std::scoped_lock lock(everything().pools_mutex); pools.size() != everything().pools.size())
      pools = everything().pools;
    quiet = std::ranges::count_if(pools, &Pool::serve) > 0 ? 0 : std::min(quiet + 1, kQuickRounds);
    if (const auto look = Pools::when_quiet.load(); look != nullptr && quiet == kQuickRounds) look();
  }
}

}  // namespace

Pool::Pool(Pools& owner, CUstream stream) : owner_(owner), supply_(owner.map<Supply>()) {
  const u64 bytes = (divide_up(sizeof(Shadow), kChunkBytes) + kFirstChunks) * kChunkBytes;
  static_cast<void>(most_chunks());
  CALL(cuMemAlloc, &memory_, bytes);
  first_ = extent_in(memory_ + sizeof(Shadow), bytes - sizeof(Shadow), 0);
  start(stream);
}

void Pool::start(CUstream stream) {
  supply_.here->wanted = 0;
  supply_.here->blocks = first_.end;
  std::array<void*, 3> arguments{&memory_, &first_, &supply_.there};
  CALL(cuLaunchKernel, owner_.starter, 128, 1, 1, 256, 1, 1, 0, stream, arguments.data(), nullptr);
}

u64 Pool::work() {
  if (work_ != 0) return work_;
  const OwnCalls own;
  CUdeviceptr memory = 0;
  const u64 lanes = u64{1} * cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                    cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  CALL(cuMemAlloc, &memory, offsetof(order::Work, lanes) + lanes * sizeof(order::Work::Lane));
  CALL(cuMemsetD8Async, memory, 0, offsetof(order::Work, lanes), owner_.own_stream);
  CALL(cuStreamSynchronize, owner_.own_stream);
  return work_ = memory;
}

protocol::Helper Pool::rounding(u32 site, Findings* findings) const {
  return {owner_.rounder,
          protocol::kRounderBlocks,
          protocol::kRounderThreads,
          {memory_, site, reinterpret_cast<u64>(findings), 0},
          owner_.rounder_starts_early};
}

bool Pool::has_pages_in(cuda::Span span) const {
  return span.address <= load_volatile(&supply_.here->most_key) &&
         span.address + span.bytes > load_volatile(&supply_.here->least_key);
}

bool Pool::serve() {
  Supply& supply = *supply_.here;
  if (load_volatile(&supply.wanted) <= load_volatile(&supply.blocks)) return false;
  const std::scoped_lock lock(growth_);
  const u64 wanted = exchange(&supply.wanted, 0);
  if (wanted <= supply.blocks) return false;
  const u64 held = supply.blocks / kBlocksOfChunk;
  const u64 least = divide_up(wanted - supply.blocks, kBlocksOfChunk);
  const OwnCalls own;
  DRIVER(cuCtxSetCurrent)(owner_.context);
  for (const u64 chunks : {std::max({least, held / 4, kLeastGrowth}), least}) {
    if (extents_.size() == Supply::kMostExtents || held + chunks > most_chunks()) continue;
    const cuda::Span memory = take_memory(chunks * kChunkBytes);
    if (memory.bytes == 0) continue;
    supply.extents[extents_.size()] = extent_in(memory.address, memory.bytes, supply.blocks);
    publish(&supply.blocks, supply.extents[extents_.size()].end);
    extents_.push_back(memory);
    return true;
  }
  publish(&supply.refusals, supply.refusals + 1);
  return true;
}

void Pool::shrink() {
  const std::scoped_lock lock(growth_);
  start(owner_.own_stream);
  CALL(cuStreamSynchronize, owner_.own_stream);
  std::ranges::for_each(std::exchange(extents_, {}), release_memory);
}

Pools::Pools(u64 context_id) : context(cuda::current_context()), id(context_id) {
  CUmodule module = nullptr;
  CALL(cuModuleLoadData, &module, ordito_rounding);
  CALL(cuModuleGetFunction, &starter, module, protocol::kShadowStarter);
  CALL(cuModuleGetFunction, &rounder, module, protocol::kRounder);
  for (CUfunction function : {starter, rounder}) CALL(cuFuncLoad, function);
  CALL(cuStreamCreate, &own_stream, CU_STREAM_NON_BLOCKING);
  rounder_starts_early = cuda::attribute_of(rounder, CU_FUNC_ATTRIBUTE_PTX_VERSION) >= 90;
}

Pools& Pools::of_current_context() {
  const u64 id = cuda::current_context_id();
  thread_local Pools* last = nullptr;
  if (last != nullptr && last->id == id) return *last;
  const std::scoped_lock lock(everything().contexts_mutex);
  if (!everything().contexts.contains(id)) {
    const OwnCalls own;
    const cuda::InContext lasting(context_under_green());
    everything().contexts.emplace(id, new Pools(id));
  }
  last = everything().contexts[id];
  return *last;
}

bool Pools::is_helper(CUfunction function) {
  const std::scoped_lock lock(everything().contexts_mutex);
  return std::ranges::any_of(everything().contexts, [&](const auto& each) { return each.second->rounder == function; });
}

bool Pools::takes_over(CUstream stream) {
  unsigned long long stream_id = 0;
  std::map<u64, Pools*> contexts;
  if (const std::scoped_lock lock(everything().contexts_mutex); !everything().contexts.empty())
    contexts = everything().contexts;
  if (contexts.empty() || DRIVER(cuStreamGetId)(stream, &stream_id) != CUDA_SUCCESS) return false;
  return std::ranges::any_of(contexts, [&](const auto& each) {
    const std::scoped_lock streams(each.second->mutex_);
    const auto found = each.second->by_stream_.find(stream_id);
    if (found == each.second->by_stream_.end() || found->second->is_idle()) return false;
    found->second->ended = stream;
    return true;
  });
}

Mapped<char> Pools::map_bytes(std::size_t bytes) {
  constexpr std::size_t kAtOnce = 1 << 17;
  bytes = divide_up(bytes, 16) * 16;
  const std::scoped_lock lock(mapped_mutex_);
  if (bytes > mapped_left_) {
    const OwnCalls own;
    void* memory = std::memset(operator new(kAtOnce, std::align_val_t(getpagesize())), 0, kAtOnce);
    CUdeviceptr there = 0;
    CALL(cuMemHostRegister, memory, kAtOnce, CU_MEMHOSTREGISTER_DEVICEMAP);
    CALL(cuMemHostGetDevicePointer, &there, memory, 0);
    mapped_ = {static_cast<char*>(memory), at<char>(there)};
    mapped_left_ = kAtOnce;
  }
  mapped_left_ -= bytes;
  return {mapped_.here + mapped_left_, mapped_.there + mapped_left_};
}

Pool& Pools::make(CUstream stream) {
  const OwnCalls own;
  auto* pool = new Pool(*this, stream);
  const std::scoped_lock lock(everything().pools_mutex);
  if (everything().pools.empty()) std::thread(serve_for_ever).detach();
  return *everything().pools.emplace_back(pool);
}

std::pair<Pool*, std::unique_lock<std::mutex>> Pools::for_stream(CUstream stream) {
  constexpr std::size_t kFewStreams = 4;
  unsigned long long stream_id = 0;
  CALL(cuStreamGetId, stream, &stream_id);
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_stream_.find(stream_id); known != by_stream_.end())
    return {known->second, std::unique_lock(known->second->mutex)};
  for (auto each = by_stream_.begin(); by_stream_.size() >= kFewStreams && each != by_stream_.end(); ++each) {
    Pool* pool = each->second;
    std::unique_lock held(pool->mutex, std::try_to_lock);
    if (!held || !pool->is_idle()) continue;
    if (pool->ended != nullptr) DRIVER(cuStreamDestroy)(std::exchange(pool->ended, nullptr));
    by_stream_.erase(each);
    by_stream_[stream_id] = pool;
    return {pool, std::move(held)};
  }
  Pool& pool = make(stream);
  by_stream_[stream_id] = &pool;
  return {&pool, std::unique_lock(pool.mutex)};
}

std::shared_ptr<Pool> Pools::for_graph() {
  Pool* pool = nullptr;
  if (const std::scoped_lock lock(spare_mutex_); !spare_.empty()) {
    pool = spare_.back();
    spare_.pop_back();
  }
  if (pool == nullptr) {
    pool = &make(own_stream);
    CALL(cuStreamSynchronize, own_stream);
  }
  return {pool, [this](Pool* returned) {
            const std::scoped_lock lock(spare_mutex_);
            spare_.push_back(returned);
          }};
}

template <class Wanted>
bool Pools::shrink_if(const Wanted& wanted) {
  const OwnCalls own;
  std::vector<Pool*> pools;
  if (const std::scoped_lock lock(spare_mutex_); !spare_.empty()) pools.swap(spare_);
  const std::vector<Pool*> spare = pools;
  if (const std::scoped_lock lock(mutex_); !by_stream_.empty()) {
    for (const auto& [stream, pool] : by_stream_) pools.push_back(pool);
  }
  bool freed = false;
  for (Pool* pool : pools) {
    const std::scoped_lock lock(pool->mutex);
    if (!pool->has_grown() || !wanted(*pool) || !pool->is_idle()) continue;
    pool->shrink();
    freed = true;
  }
  const std::scoped_lock lock(spare_mutex_);
  spare_.insert(spare_.end(), spare.begin(), spare.end());
  return freed;
}

void Pools::give_back(cuda::Span freed) {
  if (Pools* pools = existing_pools()) pools->shrink_if([&](const Pool& pool) { return pool.has_pages_in(freed); });
}

bool Pools::give_back_all() {
  constexpr int kMostMilliseconds = 10'000;
  Pools* pools = existing_pools();
  return pools != nullptr && pools->shrink_if([](const Pool& pool) {
    for (int waited = 0; waited < kMostMilliseconds && !pool.is_idle(); ++waited) usleep(1000);
    return true;
  });
}

}  // namespace ordito::atomics

extern "C" __attribute__((visibility("default"))) bool ordito_atomics_is_own_call() {
  return ordito::atomics::own_calls > 0;
}
