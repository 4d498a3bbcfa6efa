#include "trace/gpu.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "replay/replay.hpp"

extern "C" const char ordito_page_kernels[];

namespace ordito::inject {
namespace {

using namespace replay;

constexpr unsigned kThreads = 512;
constexpr u64 kGigabyte = u64{1} << 30;

u64 number_in(const char* path, const char* format, u64 otherwise) {
  if (FILE* file = std::fopen(path, "re")) {
    unsigned long long number = 0;
    if (std::fscanf(file, format, &number) == 1) otherwise = number;
    std::fclose(file);
  }
  return otherwise;
}

/// Pinned memory cannot be swapped out, so taking too much would get the program killed.
bool host_can_spare(u64 bytes) {
  const u64 available = 1024 * number_in("/proc/meminfo", "%*[^\n] %*[^\n] MemAvailable: %llu", 0);
  const u64 limit = number_in("/sys/fs/cgroup/memory.max", "%llu", ~u64{0});
  const u64 used = number_in("/sys/fs/cgroup/memory.stat", "anon %llu", 0);
  return bytes + 4 * kGigabyte < std::min(available, limit - std::min(limit, used));
}

}  // namespace

Gpu::Gpu(MemoryMap& map, double patience) : map_(map), patience_(patience) {
  CALL(cuEventCreate, &event_, CU_EVENT_DISABLE_TIMING);
}

bool Gpu::wait_for_event() const {
  constexpr double kSpinSeconds = 0.005;
  for (const double start = seconds_now(); DRIVER(cuEventQuery)(event_) == CUDA_ERROR_NOT_READY;) {
    if (seconds_now() - start > patience_) return false;
    if (seconds_now() - start > kSpinSeconds) usleep(100);
  }
  return true;
}

bool Gpu::settle(CUstream stream) {
  stream_ = stream;
  // What was not over in time before is still running.
  if (DRIVER(cuEventQuery)(event_) == CUDA_ERROR_NOT_READY) return false;
  CALL(cuCtxRecordEvent, context_, event_);
  if (!wait_for_event()) return false;
  CALL(cuStreamSynchronize, stream_);  // It also writes out what kernels have printed.
  if (move_pages_ != nullptr) return true;
  CUmodule module = nullptr;
  CALL(cuModuleLoadData, &module, ordito_page_kernels);
  CALL(cuModuleGetFunction, &digest_pages_, module, "digest_pages");
  CALL(cuModuleGetFunction, &move_pages_, module, "move_pages");
  return true;
}

void Gpu::reserve(std::size_t bytes) {
  staged_ = 0;
  bytes += 64;
  if (bytes <= staging_.size()) return;
  void* larger = nullptr;
  bytes = std::max<std::size_t>(2 * bytes, 4 << 20);
  CALL(cuMemHostAlloc, &larger, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  map_.remove(reinterpret_cast<u64>(staging_.data()));
  if (!staging_.empty()) DRIVER(cuMemFreeHost)(staging_.data());
  map_.add({{reinterpret_cast<u64>(larger), bytes}, Memory::ours, device_, context_});
  staging_ = {static_cast<char*>(larger), bytes};
}

template <class T>
T* Gpu::staged(std::span<const T> items, std::size_t room) {
  T* place = reinterpret_cast<T*>(&staging_[staged_]);
  std::ranges::copy(items, place);
  staged_ += (std::max(items.size(), room) * sizeof(T) + 7) / 8 * 8;
  return place;
}

void Gpu::queue_digests(const Span* pages, std::size_t count, u64* digests, Targets targets,
                        std::pair<u64, u64> bounds) const {
  std::array<void*, 5> arguments{&pages, &digests, &targets, &bounds.first, &bounds.second};
  if (count > 0)
    CALL(cuLaunchKernel, digest_pages_, count, 1, 1, kThreads, 1, 1, 0, stream_, arguments.data(), nullptr);
}

void Gpu::queue_moves(const Move* moves, std::size_t count) const {
  void* argument = &moves;
  if (count > 0) CALL(cuLaunchKernel, move_pages_, count, 1, 1, kThreads, 1, 1, 0, stream_, &argument, nullptr);
}

Digests Gpu::digest(std::span<const Span> pages, const Targets& targets) {
  reserve(pages.size() * (sizeof(Span) + sizeof(u64)) + targets.count * (sizeof(Span) + sizeof(Reach)));
  const Targets copy{staged<Span>({targets.spans, targets.count}), targets.count,
                     staged<Reach>({targets.reached, targets.count})};
  u64* digests = staged<u64>({}, pages.size());
  queue_digests(staged(pages), pages.size(), digests, copy, bounds_of(targets));
  CALL(cuStreamSynchronize, stream_);
  std::copy_n(copy.reached, copy.count, targets.reached);
  return {digests, digests + pages.size()};
}

void Gpu::move(std::span<const Move> moves) {
  reserve(moves.size_bytes());
  queue_moves(staged(moves), moves.size());
  CALL(cuStreamSynchronize, stream_);
}

void Gpu::copy(Move whole) {
  std::vector<Move> pages;
  for (u64 done = 0; done < whole.bytes; done += kPageBytes)
    pages.push_back({whole.from + done, whole.to + done, std::min(kPageBytes, whole.bytes - done)});
  move(pages);
}

void Gpu::read(Span span, char* into) {
  reserve(span.bytes + sizeof(Move));
  const char* place = staged<char>({}, span.bytes);
  const Move whole{span.address, reinterpret_cast<u64>(place), span.bytes};
  queue_moves(staged<Move>({&whole, 1}), 1);
  CALL(cuStreamSynchronize, stream_);
  std::copy_n(place, span.bytes, into);
}

Digests Gpu::repeat(std::span<const Move> moves, const Launch& launch, std::size_t times,
                    const std::function<void()>& when_stuck) {
  reserve(moves.size() * (sizeof(Move) + sizeof(Span) + times * sizeof(u64)));
  const Move* list = staged(moves);
  Span* pages = staged<Span>({}, moves.size());
  std::ranges::transform(moves, pages, [](const Move& move) { return Span{move.to, move.bytes}; });
  u64* digests = staged<u64>({}, times * moves.size());
  for (std::size_t i = 0; i < times; ++i) {
    queue_moves(list, moves.size());
    launch();
    queue_digests(pages, moves.size(), digests + i * moves.size(), {}, {});
  }
  CALL(cuEventRecord, event_, stream_);
  while (!wait_for_event()) when_stuck();
  CALL(cuStreamSynchronize, stream_);
  return {digests, digests + times * moves.size()};
}

/// The driver needs some for itself, as for modules and stacks, and does not say when.
u64 Gpu::spare_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  CALL(cuMemGetInfo, &free, &total);
  return free - std::min<u64>(free, std::max<u64>(kGigabyte, total / 16));
}

Span Gpu::allocate(u64 least, u64 wanted) {
  const u64 spare = spare_bytes();
  Span span{0, std::min(wanted, spare)};
  CUdeviceptr address = 0;
  const bool is_on_device = spare >= least && DRIVER(cuMemAlloc)(&address, span.bytes) == CUDA_SUCCESS;
  if (is_on_device) {
    span.address = address;
    held_ += span.bytes;
    headroom_ = spare - span.bytes;
  } else {
    if (!host_can_spare(wanted))
      throw Obstacle("neither the device nor the host has room for a copy of the program's memory");
    void* pinned = nullptr;
    span.bytes = std::min(wanted, kGigabyte);
    CALL(cuMemHostAlloc, &pinned, span.bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    span.address = reinterpret_cast<u64>(pinned);
  }
  is_on_device_[span.address] = is_on_device;
  map_.add({span, Memory::ours, device_, context_});
  return span;
}

void Gpu::release(Span span) {
  map_.remove(span.address);
  if (is_on_device_.extract(span.address).mapped()) {
    DRIVER(cuMemFree)(span.address);
    held_ -= span.bytes;
  } else {
    DRIVER(cuMemFreeHost)(at<void>(span.address));
  }
}

void Gpu::make_room(u64 bytes) {
  if (held_ == 0) return;
  if (bytes > headroom_) {
    const cuda::Relaxed relaxed;
    headroom_ = spare_bytes();
    if (bytes > headroom_) snapshot_.release();
  }
  headroom_ -= std::min(headroom_, bytes);
}

}  // namespace ordito::inject
