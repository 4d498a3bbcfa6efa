// What the scheduler needs of the kernel. It goes past the C library, whose functions we and other presets replace.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#define ORDITO_THREAD_LOCAL constinit thread_local __attribute__((tls_model("initial-exec")))

namespace ordito::turns {

using Nanoseconds = std::int64_t;
constexpr Nanoseconds kMillisecond = 1'000'000;
constexpr Nanoseconds kForever = INT64_MAX;

template <class A = long, class B = long, class C = long, class D = long>
long system_call(long number, A a = 0, B b = 0, C c = 0, D d = 0) {
  asm volatile("mov %4, %%r10\n syscall"
               : "+a"(number)
               : "D"((long)a), "S"((long)b), "d"((long)c), "r"((long)d)
               : "rcx", "r10", "r11", "memory");  // NOLINT
  return number;
}

inline Nanoseconds nanoseconds_of(const timespec& time) {
  constexpr Nanoseconds kSecond = 1000 * kMillisecond;
  return time.tv_sec >= kForever / kSecond ? kForever : time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanoseconds time_by(clockid_t clock) {
  timespec time{};
  system_call(SYS_clock_gettime, clock, &time);
  return nanoseconds_of(time);
}

inline void yield() { system_call(SYS_sched_yield); }

class SpinLock {
 public:
  void lock() {
    for (int tries = 0; !try_lock(); ++tries) tries < 200 ? __builtin_ia32_pause() : yield();
  }
  bool try_lock() {
    return !is_held_.load(std::memory_order_relaxed) && !is_held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

/// It lets its one thread through once for each time that it is opened.
class alignas(64) Gate {
 public:
  void open() {
    if (state_.exchange(kOpen) == kAsleep) system_call(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }

  /// False if it is still closed, after at most that time.
  [[nodiscard]] bool pass(bool spins, Nanoseconds most) {
    constexpr int kSpins = 50'000;
    for (int left = spins ? kSpins : 0; left > 0 && state_.load(std::memory_order_acquire) != kOpen; --left)
      __builtin_ia32_pause();
    int seen = state_.load(std::memory_order_acquire);
    if (seen == kAsleep || (seen == kClosed && state_.compare_exchange_strong(seen, kAsleep))) {
      timespec limit{most / (1000 * kMillisecond), most % (1000 * kMillisecond)};
      system_call(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kAsleep, most == kForever ? nullptr : &limit);
    }
    if (state_.load(std::memory_order_acquire) != kOpen) return false;
    state_.store(kClosed, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr int kClosed = 0, kOpen = 1, kAsleep = 2;

  std::atomic<int> state_ = kClosed;
};

}  // namespace ordito::turns
