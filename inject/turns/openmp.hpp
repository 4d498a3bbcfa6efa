// What the fronts for GCC's and LLVM's OpenMP share: regions, loops that are dealt out, and locks.
#pragma once

#include <functional>

#include "turns/team.hpp"

namespace ordito::turns {

/// The chunks of a loop go round the threads.
struct Loop {
  enum class Schedule { chunks, guided, blocks, as_set };

  std::uint64_t first = 0;  ///< The value in its first iteration,
  std::uint64_t step = 0;   ///< and what each adds, round 2^64.
  std::uint64_t count = 0;
  Schedule schedule = Schedule::chunks;
  std::uint64_t chunk = 1;
  bool is_ordered = false;
};

/// From `begin` up to `end`, which lies in the direction that `goes_up` says.
template <class T>
std::uint64_t count_iterations(bool goes_up, T begin, T end, std::uint64_t step) {
  if (goes_up ? begin >= end : begin <= end) return 0;
  const auto distance = goes_up ? static_cast<std::uint64_t>(end) - begin : static_cast<std::uint64_t>(begin) - end;
  return (distance - 1) / (goes_up ? step : -step) + 1;
}

/// One call of a region, on the thread that makes it.
class Call {
 public:
  /// `body` is the function that the compiler has made of the region.
  Call(const Module& runtime, const void* body);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Otherwise the program's call is passed on as it is.
  [[nodiscard]] bool is_ours() const { return team != nullptr; }

  const Module& scope;
  Team* team = nullptr;
  void* copied = nullptr;  ///< For copyprivate.
  std::atomic<std::uint64_t> ordered_chunks = 0;
  SpinLock reducing;
  std::array<std::atomic<const void*>, 16> criticals{};  ///< Those that its threads are in.
};

/// A thread's part in a call, for as long as it lives.
class Frame {
 public:
  explicit Frame(Call& of);
  ~Frame();
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  /// Null unless the innermost region of that runtime is ours.
  [[nodiscard]] static Frame* current(const Module& scope);

  /// False if the runtime's own barrier is needed, as it may have tasks.
  [[nodiscard]] bool meet() const { return self != nullptr && self->meet(); }
  /// Whether a task that is made now is to run at once.
  [[nodiscard]] bool runs_task(bool is_detached);

  void start(const Loop& loop);
  /// The values at which its next chunk begins and ends. False if there is none.
  [[nodiscard]] bool next(std::uint64_t& begin, std::uint64_t& end);
  [[nodiscard]] bool has_last_chunk() const { return chunk_ == chunks_ - 1; }
  [[nodiscard]] const Loop& loop() const { return loop_; }
  void await_earlier_chunks();

  Call& call;
  const int number;
  const int size;
  bool is_in_loop = false;  ///< Of ours.

 private:
  Frame* outer_;
  int level_;
  std::uintptr_t first_task_ = 0;  ///< The highest place on the stack at which it has made one.
  Loop loop_;
  std::uint64_t chunks_ = 0;
  std::uint64_t chunk_ = 0;
  bool has_chunk_ = false;
  bool is_next_in_order_ = false;
  std::uint64_t earlier_ordered_chunks_ = 0;
};

/// `enter` and `leave` are the runtime's. Its own wait would keep the turn from the thread that is inside.
void enter_critical(const void* name, const std::function<void()>& enter);
void note_critical_left(const void* name);

/// In a replacement.
#define REAL(name) ORDITO_REAL_IN(scope, name)
#define IN_FRAME(name)                      \
  const Module& scope = ORDITO_SCOPE(name); \
  Frame* const frame = Frame::current(scope)

}  // namespace ordito::turns
