#include "process/holder.hpp"

#include <elf.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>

#include <algorithm>
#include <random>

#include "base/digest.hpp"

namespace ordito::process {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;
#ifdef SYS_time
constexpr std::uint32_t kTimeCall = SYS_time;
#else
constexpr std::uint32_t kTimeCall = SYS_gettimeofday;
#endif

bool is_date(std::uint64_t clock) {
  const auto id = static_cast<clockid_t>(clock);
  return id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE || id == CLOCK_TAI;
}

timespec as_timespec(std::int64_t time) { return {time / kSecond, time % kSecond}; }
timeval as_timeval(std::int64_t time) { return {time / kSecond, time % kSecond / 1000}; }

/// Within 150 years of the epoch.
std::int64_t nanoseconds_of(const timespec& time) {
  return std::clamp<std::int64_t>(time.tv_sec, 0, 4 * kSecond) * kSecond + time.tv_nsec;
}

std::int64_t real_time(std::uint64_t clock) {
  timespec time{};
  clock_gettime(static_cast<clockid_t>(clock), &time);
  return nanoseconds_of(time);
}

enum class Unit { milliseconds, timespec, timeval };

/// A system call that waits, and the argument that says for how long.
struct Waiter {
  std::uint32_t number;
  std::size_t place;
  Unit unit;
};

constexpr std::array kWaiters{
#ifdef SYS_poll
    Waiter{SYS_poll, 2, Unit::milliseconds},        Waiter{SYS_epoll_wait, 3, Unit::milliseconds},
    Waiter{SYS_select, 4, Unit::timeval},
#endif
    Waiter{SYS_epoll_pwait, 3, Unit::milliseconds}, Waiter{SYS_ppoll, 2, Unit::timespec},
    Waiter{SYS_pselect6, 4, Unit::timespec},        Waiter{SYS_nanosleep, 0, Unit::timespec},
    Waiter{SYS_clock_nanosleep, 2, Unit::timespec}, Waiter{SYS_futex, 3, Unit::timespec}};

const Waiter* waiter_of(const Holder::Call& call) {
  const auto* found = std::ranges::find(kWaiters, call.number, &Waiter::number);
  return found == kWaiters.end() ? nullptr : found;
}

/// In nanoseconds; negative if it has no limit.
std::int64_t time_given(pid_t id, Unit unit, std::uint64_t argument) {
  if (unit == Unit::milliseconds) return static_cast<int>(argument) * (kSecond / 1000);
  if (argument == 0) return -1;
  auto time = tracee::get<timespec>(id, argument);
  if (unit == Unit::timeval) time.tv_nsec *= 1000;
  return nanoseconds_of(time);
}

/// For a wait that is given its end, and not its length.
std::optional<std::uint64_t> clock_of_deadline(const Holder::Call& call) {
  const auto& given = call.arguments;
  if (call.number == SYS_clock_nanosleep && (given[1] & TIMER_ABSTIME) != 0) return given[0];
  if (call.number != SYS_futex || (given[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET) return std::nullopt;
  return (given[1] & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

}  // namespace

std::vector<std::uint32_t> Holder::calls_for(const Held& held) {
  std::vector<std::uint32_t> calls;
  if (held.seed || !held.meminfo.empty()) calls = {SYS_read, SYS_getrandom, SYS_sysinfo};
  if (held.timers || held.date) {
    calls.insert(calls.end(), {SYS_clock_gettime, SYS_gettimeofday, kTimeCall, SYS_getrusage, SYS_times});
    for (const Waiter& waiter : kWaiters) calls.push_back(waiter.number);
  }
  return calls;
}

bool Holder::submit(const Held& held) {
  return !held.timers || prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0 || errno == EINVAL;  // Other processors lack it.
}

/// The dates start with 2020.
std::int64_t Holder::start_of(std::uint64_t clock) const {
  return is_date(clock) ? 1'577'836'800 * kSecond + delay_ : 10 * kSecond;
}

/// Up to two years, in 64ths of a second, so that times as float64 round alike.
std::int64_t Holder::draw_delay() { return std::random_device("/dev/urandom")() * (kSecond / 64); }

bool Holder::holds_clock(std::uint64_t clock) const { return is_date(clock) ? held_.date : held_.timers; }

/// Reads alone take the clock to four times what a plain run takes. So a time limit that those runs reach is reached,
/// and one that is there only for safety is not, which would end every run alike whatever makes them differ.
std::int64_t Holder::read_clock(Thread& thread) const {
  constexpr std::int64_t kLeast = 1000;
  const auto step = static_cast<std::int64_t>(held_.plain_seconds * kSecond / 1024);
  return thread.now += thread.reads++ < 4096 ? std::max(step, kLeast) : kLeast;
}

std::uint64_t Holder::draw(Thread& thread) const {
  return std::stoull(digest(bytes_of(std::array{held_.seed.value_or(0), thread.draws++})).substr(0, 16), nullptr, 16);
}

void Holder::fill(pid_t id, Thread& thread, std::uint64_t address, std::size_t bytes) const {
  std::vector<std::uint64_t> words(bytes / 8 + 1);
  for (std::uint64_t& word : words) word = draw(thread);
  tracee::write(id, address, words.data(), bytes);
}

Holder::Thread Holder::child_of(Thread& parent) const {
  return {parent.is_chosen, draw(parent), parent.now, 0, parent.cycles};
}

void Holder::start_program(pid_t id, Thread& thread) const {
  thread.call.reset();
  if (!held_.is_any()) return;
  thread.is_chosen = thread.is_chosen || held_.only.empty() || is_chosen(held_.only, tracee::words_in(id, "cmdline"));
  // Without the vDSO, it has to ask the kernel itself.
  tracee::put<std::uint64_t>(id, tracee::auxiliary_entry(id, AT_SYSINFO_EHDR), AT_IGNORE);
  if (const std::uint64_t entry = tracee::auxiliary_entry(id, AT_RANDOM); entry != 0 && held_.seed && holds(thread))
    fill(id, thread, tracee::get<std::uint64_t>(id, entry + 8), 16);
}

void Holder::enter_call(pid_t id, Thread& thread) const {
  if (!holds(thread)) return;
  const __ptrace_syscall_info info = tracee::call_of(id);
  const auto& seen = info.seccomp;
  Call call{seen.nr, std::to_array(seen.args)};
  if (call.number == SYS_read) {
    const auto descriptor = static_cast<int>(seen.args[0]);
    const std::string file = tracee::target_of(tracee::link_of(id, descriptor));
    if (file == "/proc/meminfo" && !held_.meminfo.empty()) {
      call.position = tracee::place_of(id, descriptor).position;
    } else if (!held_.seed || (file != "/dev/urandom" && file != "/dev/random")) {
      return;
    }
  } else if (const Waiter* waiter = waiter_of(call)) {
    const std::int64_t time = time_given(id, waiter->unit, call.arguments[waiter->place]);
    const std::optional<std::uint64_t> clock = clock_of_deadline(call);
    if (time < 0 || (clock && !holds_clock(*clock))) return;
    call.until = std::max(thread.now, time + (clock ? -start_of(*clock) : thread.now));
    if (clock) {
      // The wait keeps its length. Threads may share the program's deadline, so ours lies below the stack's red zone.
      const std::uint64_t ours = info.stack_pointer - 128 - sizeof(timespec);
      tracee::put(id, ours, as_timespec(real_time(*clock) + call.until - thread.now));
      tracee::set_argument(id, waiter->place, ours);
    }
  }
  thread.call = call;
}

void Holder::leave_call(pid_t id, Thread& thread) const {
  const std::optional<Call> call = std::exchange(thread.call, std::nullopt);
  if (!call) return;
  const std::int64_t result = tracee::call_of(id).exit.rval;
  const auto& given = call->arguments;
  if (const Waiter* waiter = waiter_of(*call)) {
    if (clock_of_deadline(*call)) tracee::set_argument(id, waiter->place, given[waiter->place]);
    // One that ends early takes up to a millisecond, so that a wait which is always cut short comes to an end too.
    const bool ran_out = result == (call->number == SYS_futex ? -ETIMEDOUT : 0);
    thread.now = ran_out ? call->until : std::min(call->until, thread.now + kSecond / 1000);
    return;
  }
  if (result < 0) return;
  const auto is = [&](std::uint64_t number, bool is_held) { return call->number == number && is_held; };
  if (is(SYS_read, call->position >= 0)) {
    const std::string part = held_.meminfo.substr(std::min<std::size_t>(call->position, held_.meminfo.size()), result);
    tracee::write(id, given[1], part.data(), part.size());
  } else if (is(SYS_read, true) || is(SYS_getrandom, held_.seed.has_value())) {
    fill(id, thread, given[call->number == SYS_read ? 1 : 0], result);
  } else if (is(SYS_sysinfo, !held_.meminfo.empty())) {
    auto info = tracee::get<struct sysinfo>(id, given[0]);
    info.freeram = info.totalram / 2;
    info.freeswap = info.totalswap;
    info.sharedram = info.bufferram = 0;
    tracee::put(id, given[0], info);
  } else if (is(SYS_clock_gettime, holds_clock(given[0]))) {
    tracee::put(id, given[1], as_timespec(start_of(given[0]) + read_clock(thread)));
  } else if (is(SYS_gettimeofday, held_.date)) {
    tracee::put(id, given[0], as_timeval(start_of(CLOCK_REALTIME) + read_clock(thread)));
  } else if (is(kTimeCall, held_.date)) {
    const std::int64_t seconds = (start_of(CLOCK_REALTIME) + read_clock(thread)) / kSecond;
    tracee::put(id, given[0], seconds);
    tracee::set_result(id, seconds);
  } else if (is(SYS_getrusage, held_.timers)) {
    rusage usage{};
    usage.ru_utime = as_timeval(read_clock(thread));
    tracee::write(id, given[1], &usage, 2 * sizeof(timeval));
  } else if (is(SYS_times, held_.timers)) {
    const clock_t ticks = read_clock(thread) / (kSecond / 100);
    tracee::put(id, given[0], tms{ticks, 0, 0, 0});
    tracee::set_result(id, ticks);
  }
}

bool Holder::answer_fault(pid_t id, Thread& thread) const {
  constexpr std::uint64_t kStep = 1'000'000;  // Enough for those who repeat a measure until it takes long.
  const std::uint64_t cycles = holds(thread) ? thread.cycles + kStep : real_time(CLOCK_MONOTONIC);
  if (!held_.timers || !tracee::answer_cycle_counter(id, cycles)) return false;
  thread.cycles = cycles;
  return true;
}

}  // namespace ordito::process
