// A CUDA context as the machine of replays.
#pragma once

#include "cuda/driver.hpp"
#include "replay/snapshot.hpp"

namespace ordito::inject {

class Gpu final : public replay::Machine {
 public:
  /// For the current context. It is never destroyed: what it holds ends with the context.
  Gpu(replay::MemoryMap& map, double patience);

  /// Whether all that is queued in the context ends within the patience. The work that follows goes to `stream`.
  [[nodiscard]] bool settle(CUstream stream);
  void use(CUstream stream) { stream_ = stream; }
  /// Gives the copies back if the program might otherwise not get so much memory.
  void make_room(u64 bytes);

  /// Of any size. It takes all memory that a kernel does, which the driver's copies do not.
  void copy(replay::Move whole);

  [[nodiscard]] replay::Snapshot& snapshot() { return snapshot_; }
  [[nodiscard]] replay::View view() const { return map_.view_from(device_, context_); }
  [[nodiscard]] u64 held() const { return held_; }

  replay::Digests digest(std::span<const Span> pages, const replay::Targets& targets) override;
  void move(std::span<const replay::Move> moves) override;
  void read(Span span, char* into) override;
  replay::Digests repeat(std::span<const replay::Move> moves, const replay::Launch& launch, std::size_t times,
                         const std::function<void()>& when_stuck) override;
  Span allocate(u64 least, u64 wanted) override;
  void release(Span span) override;

 private:
  [[nodiscard]] bool wait_for_event() const;
  [[nodiscard]] u64 spare_bytes() const;
  void reserve(std::size_t bytes);
  template <class T>
  [[nodiscard]] T* staged(std::span<const T> items, std::size_t room = 0);
  void queue_digests(const Span* pages, std::size_t count, u64* digests, replay::Targets targets,
                     std::pair<u64, u64> bounds) const;
  void queue_moves(const replay::Move* moves, std::size_t count) const;

  replay::MemoryMap& map_;
  double patience_;
  CUcontext context_ = cuda::current_context();
  CUdevice device_ = cuda::current_device();
  CUstream stream_ = nullptr;
  CUevent event_ = nullptr;
  CUfunction digest_pages_ = nullptr;
  CUfunction move_pages_ = nullptr;
  std::span<char> staging_;
  std::size_t staged_ = 0;
  std::map<u64, bool> is_on_device_;
  u64 held_ = 0;      ///< Of the device's memory.
  u64 headroom_ = 0;  ///< What the program may take before the free memory is asked for again.
  replay::Snapshot snapshot_{*this};
};

}  // namespace ordito::inject
