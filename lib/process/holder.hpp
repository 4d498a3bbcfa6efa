// Gives a followed program the same answers from the kernel in every run, so it reaches static programs and Go too.
// Each thread has a clock and a stream of random bytes of its own, which start from its parent's.
#pragma once

#include <optional>

#include "process/conditions.hpp"
#include "process/tracee.hpp"

namespace ordito::process {

class Holder {
 public:
  explicit Holder(const Held& held) : held_(held) {}

  /// A system call whose answer is to be changed.
  struct Call {
    std::uint64_t number;
    std::array<std::uint64_t, 6> arguments;
    std::int64_t position = -1;  ///< In /proc/meminfo.
    std::int64_t until = -1;     ///< For a wait, by the thread's clock.
  };

  struct Thread {
    bool is_chosen = false;
    std::uint64_t draws = 0;  ///< With the seed, the state of its stream.
    std::int64_t now = 0;     ///< In nanoseconds from the start.
    std::int64_t reads = 0;
    std::uint64_t cycles = 0;
    std::optional<Call> call = {};
  };

  /// Those at which a thread must stop.
  [[nodiscard]] static std::vector<std::uint32_t> calls_for(const Held& held);
  /// For the child. On failure `errno` is set.
  [[nodiscard]] static bool submit(const Held& held);

  [[nodiscard]] Thread child_of(Thread& parent) const;
  void start_program(pid_t id, Thread& thread) const;
  void enter_call(pid_t id, Thread& thread) const;
  void leave_call(pid_t id, Thread& thread) const;
  /// Says whether a SIGSEGV was only that of a read of the cycle counter.
  [[nodiscard]] bool answer_fault(pid_t id, Thread& thread) const;

 private:
  [[nodiscard]] bool holds(const Thread& thread) const { return thread.is_chosen && !held_.is_idle; }
  [[nodiscard]] bool holds_clock(std::uint64_t clock) const;
  [[nodiscard]] std::int64_t read_clock(Thread& thread) const;
  [[nodiscard]] std::uint64_t draw(Thread& thread) const;
  void fill(pid_t id, Thread& thread, std::uint64_t address, std::size_t bytes) const;

  [[nodiscard]] std::int64_t start_of(std::uint64_t clock) const;
  [[nodiscard]] static std::int64_t draw_delay();

  const Held& held_;
  std::int64_t delay_ = held_.any_day ? draw_delay() : 0;
};

}  // namespace ordito::process
