// Finds out whether a thread works, or waits where no hook sees it.
#pragma once

#include <array>

#include "turns/system.hpp"

namespace ordito::turns {

class Probe {
 public:
  enum class Finding { works, spins, sleeps, takes_too_long };

  /// For the calling thread. What it has seen counts only while the team's `epoch` stays.
  void attach(const std::atomic<std::uint64_t>& epoch);
  static void detach();
  static void forget_after_fork();

  /// By another thread, one at a time. It also asks for the next sample.
  [[nodiscard]] Finding look();
  /// By the thread itself, as it yields.
  void note_wait(bool waits = true);
  [[nodiscard]] bool has_waited() const { return waits_epoch_ == *epoch_ && waits_ >= 2; }
  [[nodiscard]] bool is_attached() const { return thread_ != 0; }
  void reset() { thread_ = 0; }

  /// The last finding that let others go on, until it proves to work. Such a thread is looked at sooner.
  std::atomic<Finding> suspicion = Finding::works;

 private:
  void ask_for_sample(clockid_t clock, Nanoseconds work);
  void note_sample(std::uint64_t digest, bool has_paused);

  std::atomic<int> thread_ = 0;
  const std::atomic<std::uint64_t>* epoch_ = nullptr;

  // The thread's own.
  std::array<std::uint64_t, 8> digests_{};
  unsigned samples_ = 0;
  std::atomic<std::uint64_t> waits_epoch_ = 0;
  std::atomic<int> waits_ = 0;
  std::atomic<Nanoseconds> work_at_sample_ = 0;

  // Those that look.
  std::uint64_t looked_epoch_ = 0;
  Nanoseconds work_at_epoch_ = 0;
  Nanoseconds asleep_since_ = 0;
  Nanoseconds work_at_sleep_ = 0;
  int timer_ = -1;
  int timed_thread_ = 0;
};

}  // namespace ordito::turns
