#include "turns/probe.hpp"

#include <fcntl.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "basics.hpp"

namespace ordito::turns {
namespace {

ORDITO_THREAD_LOCAL Probe* own_probe = nullptr;
ORDITO_THREAD_LOCAL int own_thread = 0;

int sample_signal() { return SIGRTMAX - 3; }

/// The kernel's number for the clock of a thread's work.
clockid_t clock_of(int thread) { return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | 6); }

bool is_asleep(int thread) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "/proc/self/task/%d/stat", thread);
  const long file = system_call(SYS_open, text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return true;  // Its clock still tells.
  text.fill(0);
  system_call(SYS_read, file, text.data(), text.size() - 1);
  system_call(SYS_close, file);
  const char* end_of_name = std::strrchr(text.data(), ')');
  return end_of_name != nullptr && end_of_name[2] == 'S';
}

/// Of the registers, and of the innermost variables, which an unoptimised loop counts in.
std::uint64_t digest_of(const mcontext_t& context) {
  std::uint64_t digest = 0;
  const auto add = [&](std::uint64_t word) { digest = (digest ^ word) * 0x9e3779b97f4a7c15 + (digest >> 29); };
  for (int i = 0; i <= REG_RIP; ++i) add(context.gregs[i]);
  for (const auto& vector : context.fpregs->_xmm) std::ranges::for_each(vector.element, add);
  const auto top = static_cast<std::uint64_t>(context.gregs[REG_RSP]) / 8 * 8;
  for (std::uint64_t at = top - 128; at < std::min(top + 256, (top | 4095) + 1); at += 8)
    add(*inject::at<std::uint64_t>(at));
  return digest;
}

bool follows_pause(std::uint64_t at) {
  return at % 4096 >= 2 && std::memcmp(inject::at<char>(at - 2), "\xf3\x90", 2) == 0;
}

}  // namespace

void Probe::attach(const std::atomic<std::uint64_t>& epoch) {
  if (own_thread == 0) own_thread = static_cast<int>(system_call(SYS_gettid));
  epoch_ = &epoch;
  suspicion.store(Finding::works, std::memory_order_relaxed);
  own_probe = this;
  thread_.store(own_thread, std::memory_order_release);
}

void Probe::detach() { own_probe = nullptr; }

void Probe::forget_after_fork() {
  own_probe = nullptr;
  own_thread = 0;
}

void Probe::note_wait(bool waits) {
  const std::uint64_t epoch = *epoch_;
  waits_ = !waits ? 0 : waits_epoch_ == epoch ? waits_ + 1 : 1;
  waits_epoch_ = epoch;
}

/// A thread that comes back to the very same state waits for another.
void Probe::note_sample(std::uint64_t digest, bool has_paused) {
  const bool waits = has_paused || std::ranges::count(digests_, digest) > 0;
  digests_[samples_++ % digests_.size()] = digest;
  if (!waits) suspicion = Finding::works;
  note_wait(waits);
  work_at_sample_ = time_by(CLOCK_THREAD_CPUTIME_ID);
}

/// A timer on the thread's own clock interrupts no system call, but waits for the kernel's tick. So a thread that was
/// spinning a moment ago gets the signal at once.
void Probe::ask_for_sample(clockid_t clock, Nanoseconds work) {
  constexpr Nanoseconds kLeastWork = 20'000;
  const auto handler = [](int /*signal*/, siginfo_t* /*about*/, void* context) {
    const mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
    if (own_probe != nullptr) own_probe->note_sample(digest_of(state), follows_pause(state.gregs[REG_RIP]));
  };
  struct sigaction action {};
  sigaction(sample_signal(), nullptr, &action);
  if (action.sa_handler == SIG_DFL) {
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(sample_signal(), &action, nullptr);
  }
  if (action.sa_sigaction != handler || work - work_at_sample_ < kLeastWork) return;
  if (suspicion == Finding::spins) {
    work_at_sample_ = work + kMillisecond;
    system_call(SYS_tgkill, system_call(SYS_getpid), thread_.load(), sample_signal());
    return;
  }
  if (timed_thread_ != thread_) {
    if (timer_ >= 0) system_call(SYS_timer_delete, timer_);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = sample_signal();
    event._sigev_un._tid = timed_thread_ = thread_;
    if (system_call(SYS_timer_create, clock, &event, &timer_) != 0) timer_ = -1;
  }
  itimerspec left{};
  if (system_call(SYS_timer_gettime, timer_, &left) != 0 || nanoseconds_of(left.it_value) != 0) return;
  left.it_value.tv_nsec = 10 * kLeastWork;
  system_call(SYS_timer_settime, timer_, 0, &left);
}

Probe::Finding Probe::look() {
  constexpr Nanoseconds kLongSleep = 50 * kMillisecond;
  constexpr Nanoseconds kLongestWork = 20'000 * kMillisecond;
  if (!is_attached()) return Finding::works;
  if (has_waited()) return Finding::spins;
  const clockid_t clock = clock_of(thread_);
  const Nanoseconds work = time_by(clock);
  const Nanoseconds now = time_by(CLOCK_MONOTONIC);
  if (looked_epoch_ != *epoch_) {
    looked_epoch_ = *epoch_;
    work_at_epoch_ = work;
    work_at_sample_ = std::min<Nanoseconds>(work_at_sample_, work);
    if (suspicion != Finding::sleeps) asleep_since_ = 0;
  }
  if (!is_asleep(thread_)) {
    ask_for_sample(clock, work);
    return work - work_at_epoch_ > kLongestWork ? Finding::takes_too_long : Finding::works;
  }
  // A loop that sleeps and looks again does a little work.
  if (asleep_since_ == 0 || work - work_at_sleep_ > (now - asleep_since_) / 4 + kMillisecond) {
    asleep_since_ = now;
    work_at_sleep_ = work;
    suspicion = Finding::works;
  }
  return now - asleep_since_ > kLongSleep ? Finding::sleeps : Finding::works;
}

}  // namespace ordito::turns
