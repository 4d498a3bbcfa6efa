// One rule moves the stopped clock: waiting takes time, and work takes none. The job keeps the real time at which the
// clock reached each millisecond, so a file's time is what the clock showed when it was written.
#include "clock.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "interpose/replace.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

using Clock = protocol::Job::Clock;

constexpr std::int64_t kYear2200 = 7'258'000'000;

bool is_on() { return clock_stands() || settings().clock_shift != 0; }

Clock* start_clock() {
  void* memory = shared_job() != nullptr
                     ? &shared_job()->clock
                     : mmap(nullptr, sizeof(Clock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  auto* clock = static_cast<Clock*>(memory);
  std::int64_t unset = 0;
  if (!clock->reached[0].compare_exchange_strong(unset, real_time(CLOCK_REALTIME))) return clock;
  // The job's own files must be stamped after its start.
  while (real_time(CLOCK_REALTIME_COARSE) < clock->reached[0]) sched_yield();
  return clock;
}

Clock& job_clock() {
  static Clock* clock = nullptr;  // A constructor gets here before there is a second thread.
  if (clock == nullptr) clock = start_clock();
  return *clock;
}

void raise_to(std::atomic<std::int64_t>& value, std::int64_t least) {
  for (std::int64_t now = value; now < least && !value.compare_exchange_weak(now, least);) continue;
}

std::int64_t origin() { return settings().clock_at * kSecond; }

std::int64_t milliseconds_in(std::int64_t length) { return (length + kMillisecond - 1) / kMillisecond; }

std::int64_t run_by(std::int64_t real) {
  const std::int64_t from = job_clock().runs_from;
  return from == 0 ? 0 : std::max<std::int64_t>(real - from, 0);
}

std::uint64_t command_line = 1;
std::string_view program;
/// How far this process reads ahead of the job, so that no file which it has looked up lies in its future.
std::atomic<std::int64_t> lead;
thread_local Wait uncounted;
thread_local std::int64_t reads;
struct {
  std::atomic<std::int64_t> ends;
  std::atomic<std::int64_t> passed;  ///< When it began.
  std::atomic<std::int64_t> length;
  std::atomic<std::int64_t> period;
} timer;

std::int64_t shown() {
  const std::int64_t real = real_time(CLOCK_REALTIME);
  return clock_stands() ? origin() + job_clock().passed + run_by(real) + lead : real + settings().clock_shift * kSecond;
}

void let_run(std::int64_t from) {
  std::int64_t stands = 0;
  if (job_clock().runs_from.compare_exchange_strong(stands, from)) tally(protocol::event::kClockRuns, program);
}

/// The rule. Waits side by side overlap, since each counts from where the clock stood when it began.
void count(const Wait& wait) {
  Clock& clock = job_clock();
  if (wait.length == 0 || clock.runs_from != 0) return;
  const std::int64_t last = milliseconds_in(wait.passed + wait.length);
  if (last >= std::ssize(clock.reached)) return let_run(wait.began);
  // A length may have been rounded up, and the clock must not gain on the real one.
  const timespec due = as_time(wait.began + wait.length);
  if (!wait.has_run_out()) syscall(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, &due, nullptr);
  // Files are stamped by the coarse clock, which lags. One that is written next must come after all of the wait.
  const std::int64_t end = std::max(real_time(CLOCK_REALTIME_COARSE), wait.began);
  for (std::int64_t step = milliseconds_in(clock.passed) + 1; step <= last; ++step) {
    const std::int64_t real = std::min(end, wait.began + step * kMillisecond - wait.passed);
    std::int64_t unset = 0;
    clock.reached[step].compare_exchange_strong(unset, std::max(real, clock.reached[step - 1].load()));
  }
  raise_to(clock.passed, wait.passed + wait.length);
}

/// Time-outs and timers count once their owner looks at a time, or ends. Those of a runtime's idle threads never do.
__attribute__((destructor)) void count_time_outs() {
  if (!clock_stands()) return;
  count(std::exchange(uncounted, {}));
  for (std::int64_t ends = timer.ends; ends != 0 && ends <= real_time(CLOCK_REALTIME); ends = timer.ends) {
    const std::int64_t period = timer.period;
    const std::int64_t more = period > 0 ? (real_time(CLOCK_REALTIME) - ends) / period * period : 0;
    if (!timer.ends.compare_exchange_strong(ends, period > 0 ? ends + more + period : 0)) continue;
    const std::int64_t length = timer.length.exchange(period);
    count({ends - length, timer.passed.fetch_add(length + more), length + more});
  }
}

/// The CPU time of this process, and of its children that have ended.
std::int64_t work_done() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  const auto of = [](const timeval& time) { return nanoseconds({time.tv_sec, 1000 * time.tv_usec}); };
  return real_time(CLOCK_PROCESS_CPUTIME_ID) + of(children.ru_utime) + of(children.ru_stime);
}

/// A loop may work, or wait in a way that we do not see. So the clock runs for good once one reader has found it
/// lagging in very many separate moments, or in a few in which its process did nothing. A shell's loop starts a new
/// process for each read, so readers are known by their command lines.
void run_if_lagging() {
  constexpr std::int64_t kMoment = 50 * kMillisecond;
  constexpr std::int64_t kMostLags = 100;
  static std::atomic<std::int64_t> work_when_checked;
  Clock& clock = job_clock();
  protocol::Job::ClockReader& reader = clock.readers[command_line % clock.readers.size()];
  if (reader.id != command_line && reader.id.exchange(command_line) != 0) reader.checked = reader.lags = 0;
  const std::int64_t elapsed = real_time(CLOCK_MONOTONIC) - reader.checked;
  if (elapsed < kMoment) return;
  const std::int64_t moved = clock.passed - reader.passed.exchange(clock.passed);
  const bool lags = reader.checked.exchange(real_time(CLOCK_MONOTONIC)) != 0 && moved < elapsed / 2;
  const std::int64_t work = work_done();
  const std::int64_t earlier_work = work_when_checked.exchange(work);
  if (lags) reader.lags += earlier_work != 0 && work - earlier_work < elapsed / 50 ? kMostLags / 4 : 1;
  if (reader.lags >= kMostLags) let_run(real_time(CLOCK_REALTIME));
}

timespec read_clock() {
  constexpr std::int64_t kReadsOfASpin = 100'000;
  constexpr std::int64_t kStep = 2000;  // After a step of one microsecond, libuuid repeats an identifier.
  if (clock_stands() && job_clock().runs_from == 0) {
    count_time_outs();
    if (++reads > kReadsOfASpin || settings().clock_ticks) {
      const Wait spin = begin_wait(kStep);
      while (!spin.has_run_out()) continue;
      count(spin);
    }
    run_if_lagging();
  }
  return as_time(shown());
}

__attribute__((constructor)) void start_reader(int count, char** arguments) {
  if (!clock_stands()) return;
  if (count > 0) program = without_folder(arguments[0]);
  for (int i = 0; i < count; ++i) command_line = 31 * command_line + hash_of(arguments[i]);
  job_clock();
}

/// It never falls as `real` rises.
std::int64_t shown_at(std::int64_t real) {
  // Files that are written with no wait between them keep their order, also in a double's seconds.
  constexpr std::int64_t kSqueeze = 4096;
  constexpr std::int64_t kTenYears = 315'360'000 * kSecond;
  constexpr std::int64_t kYear2001 = 1'000'000'000 * kSecond;
  const Clock& clock = job_clock();
  const std::int64_t start = clock.reached[0];
  if (real > real_time(CLOCK_REALTIME)) return std::max(shown(), origin() + (real - start));
  if (real >= start) {
    const auto* first = clock.reached.data();
    const auto* next = std::upper_bound(first, first + milliseconds_in(clock.passed) + 1, real);
    return origin() + (next - first - 1) * kMillisecond + (real - start) / kSqueeze + run_by(real);
  }
  if (real >= start - kTenYears) return origin() - kMillisecond - (start - real);
  // Ages give way to dates, for those such as 1970 and 1980 that only stand for "none".
  if (real <= kYear2001) return real;
  const __int128 room = origin() - kMillisecond - kTenYears - kYear2001;
  return kYear2001 + static_cast<std::int64_t>(room * (real - kYear2001) / (start - kTenYears - kYear2001));
}

protocol::Job::GivenTime& given_time(std::int64_t real) { return job_clock().given[real % job_clock().given.size()]; }

bool is_time_of_day(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM ||
         clock == CLOCK_TAI;
}

}  // namespace

REPLACE(int, clock_gettime, (clockid_t clock, timespec* time)) {
  if (!is_time_of_day(clock) || !is_on()) return ORIGINAL(clock_gettime)(clock, time);
  *time = read_clock();
  return 0;
}

REPLACE(int, gettimeofday, (timeval * time, void* zone)) {
  const int result = ORIGINAL(gettimeofday)(time, zone);
  if (!is_on() || time == nullptr) return result;
  const timespec now = read_clock();
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return result;
}

REPLACE(time_t, time, (time_t * place)) {
  const time_t now = is_on() ? read_clock().tv_sec : ORIGINAL(time)(nullptr);
  if (place != nullptr) *place = now;
  return now;
}

REPLACE(int, timespec_get, (timespec * time, int base)) {
  if (base != TIME_UTC) return ORIGINAL(timespec_get)(time, base);
  replaced_clock_gettime(CLOCK_REALTIME, time);
  return base;
}

bool clock_stands() { return settings().clock_at != 0; }

std::int64_t nanoseconds(const timespec& time) {
  return std::clamp<std::int64_t>(time.tv_sec, -1, kYear2200) * kSecond + time.tv_nsec % kSecond;
}

timespec as_time(std::int64_t count) { return {count / kSecond, count % kSecond}; }

std::int64_t real_time(clockid_t clock) {
  timespec time{};
  ORIGINAL(clock_gettime)(clock, &time);
  return nanoseconds(time);
}

// A condition variable or a timer does not tell its clock, but no machine has been up for 30 years. A time within a day
// of the real one comes from a file, or from a program that we do not reach.
bool is_shown_time(const timespec& deadline) {
  constexpr std::int64_t kDay = 86'400 * kSecond;
  const bool is_valid = deadline.tv_nsec >= 0 && deadline.tv_nsec < kSecond;
  return is_on() && is_valid && deadline.tv_sec > 1'000'000'000 && deadline.tv_sec < kYear2200 &&
         std::abs(nanoseconds(deadline) - real_time(CLOCK_REALTIME)) > kDay;
}

std::int64_t time_until(const timespec& shown_time) { return nanoseconds(shown_time) - shown(); }

timespec on_real_clock(const timespec& deadline) { return as_time(real_time(CLOCK_REALTIME) + time_until(deadline)); }

Wait begin_wait(std::int64_t length) {
  if (!clock_stands()) return {};
  return {real_time(CLOCK_REALTIME), job_clock().passed, length};
}

void note_sleep(const Wait& wait) {
  note_time_out(wait);
  count_time_outs();
}

void note_time_out(const Wait& wait) {
  if (uncounted.length == 0 || wait.passed >= uncounted.passed + uncounted.length)
    uncounted = {wait.began, wait.passed};
  uncounted.length += wait.length;
}

void note_timer(std::int64_t length, std::int64_t period) {
  if (!clock_stands()) return;
  count_time_outs();
  timer.passed = job_clock().passed.load();
  timer.length = length;
  timer.period = period;
  timer.ends = length > 0 ? real_time(CLOCK_REALTIME) + length : 0;
}

std::int64_t shown_time_of_file(std::int64_t real) {
  count_time_outs();
  return given_time(real).real == real ? given_time(real).shown.load() : shown_at(real);
}

void keep_up_with_file(std::int64_t real) {
  const std::int64_t now = real_time(CLOCK_REALTIME);
  if (real <= now && given_time(real).real != real)
    raise_to(lead, shown_at(real) - (origin() + job_clock().passed + run_by(now)));
}

std::int64_t real_time_for_file(std::int64_t time) {
  constexpr std::int64_t kYear = 31'536'000 * kSecond;
  count_time_outs();
  const std::int64_t ahead = time - shown();
  std::int64_t real = real_time(CLOCK_REALTIME_COARSE) + ahead;
  if (ahead > kYear || (ahead < -kYear && time % kSecond == 0)) {
    real = time;  // No reckoning from our clock, but a date, as from an archive.
  } else if (ahead < -1000) {
    real = 0;
    for (std::int64_t step = std::int64_t{1} << 61; step > 0; step /= 2) {
      if (shown_at(real + step) <= time) real += step;
    }
  }
  given_time(real).shown = time;
  given_time(real).real = real;
  return real;
}

}  // namespace ordito::inject
