// A loop that waits for a stopped clock would never end, so the clock moves for one. It is one clock for the whole job,
// it never goes back, and it never gains on the real one, so that no wait is cut short. Where it can, it moves by
// amounts that are the same in every run.
#include "clock.hpp"

#include <sys/resource.h>
#include <sys/time.h>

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

timespec as_time(std::int64_t count) { return {count / kSecond, count % kSecond}; }

Clock& job_clock() {
  static Clock alone;
  return shared_job() != nullptr ? shared_job()->clock : alone;
}

void raise_to(std::atomic<std::int64_t>& value, std::int64_t least) {
  for (std::int64_t now = value; now < least && !value.compare_exchange_weak(now, least);) continue;
}

std::int64_t shown() {
  if (!clock_stands()) return real_time(CLOCK_REALTIME) + settings().clock_shift * kSecond;
  Clock& clock = job_clock();
  if (clock.runs_from != 0) raise_to(clock.advanced, real_time(CLOCK_MONOTONIC) - clock.runs_from);
  return settings().clock_at * kSecond + clock.advanced;
}

/// What one thread has done since it last read the clock. Each function gives the time that it should see now, or 0.
struct Thread {
  std::int64_t last_shown;
  std::int64_t last_real;
  std::int64_t reads;
  std::int64_t waits;
  std::int64_t waited;
  std::int64_t deadline;
  std::int64_t waits_a_round;
  std::int64_t equal_rounds;

  /// The number of waits in a poll for something else varies, so several count only once they are seen to be a loop.
  std::int64_t after_waits() {
    constexpr std::int64_t kRoundsOfALoop = 3;
    if (waits == 0) return 0;
    equal_rounds = waits == waits_a_round ? equal_rounds + 1 : 1;
    waits_a_round = std::exchange(waits, 0);
    const std::int64_t length = std::exchange(waited, 0);
    return last_shown != 0 && (waits_a_round == 1 || equal_rounds >= kRoundsOfALoop) ? last_shown + length : 0;
  }

  std::int64_t after_spinning() {
    constexpr std::int64_t kMostIdleReads = 100'000;
    constexpr std::int64_t kStep = 2000;  // After a step of one microsecond, libuuid repeats an identifier.
    if (++reads <= kMostIdleReads && !settings().clock_ticks) return 0;
    while (real_time(CLOCK_MONOTONIC) < last_real + kStep) continue;
    return last_shown + kStep;
  }
};

thread_local Thread thread;
std::uint64_t command_line = 1;
std::string_view program;
std::atomic<std::int64_t> timer_ends;  ///< By the monotonic clock.
std::atomic<std::int64_t> timer_shows;
std::atomic<std::int64_t> timer_period;
std::atomic<std::int64_t> work_when_checked;

std::int64_t after_timer(std::int64_t real) {
  if (timer_ends == 0 || real < timer_ends) return 0;
  timer_ends = timer_period > 0 ? timer_ends + timer_period : 0;
  return timer_shows.fetch_add(timer_period);
}

/// In a shell's loop, one process sleeps and another reads. So readers are known by their command lines.
protocol::Job::ClockReader& reader_of(Clock& clock) {
  protocol::Job::ClockReader& reader = clock.readers[command_line % clock.readers.size()];
  if (reader.id != command_line) {
    reader.id = command_line;
    reader.shown = reader.checked = reader.lags = 0;
  }
  return reader;
}

/// The CPU time of this process, and of its children that have ended.
std::int64_t work_done() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  const auto of = [](const timeval& time) { return nanoseconds({time.tv_sec, 1000 * time.tv_usec}); };
  return real_time(CLOCK_PROCESS_CPUTIME_ID) + of(children.ru_utime) + of(children.ru_stime);
}

/// A loop may work, or wait in a way that we do not see. So the clock runs for good once one reader has found it
/// lagging in very many separate moments, or in a few in which its process did nothing.
void run_if_lagging(Clock& clock, protocol::Job::ClockReader& reader, std::int64_t real, std::int64_t now) {
  constexpr std::int64_t kMoment = 50 * kMillisecond;
  constexpr std::int64_t kMostLags = 100;
  const std::int64_t elapsed = real - reader.checked;
  if (elapsed < kMoment) return;
  const bool lags = reader.checked.exchange(real) != 0 && now - reader.shown_when_checked < elapsed / 2;
  reader.shown_when_checked = now;
  std::int64_t stands = 0;
  const std::int64_t work = work_done();
  const std::int64_t earlier_work = work_when_checked.exchange(work);
  const bool was_idle = earlier_work != 0 && work - earlier_work < elapsed / 50;
  if (lags) reader.lags += was_idle ? kMostLags / 4 : 1;
  if (reader.lags >= kMostLags && clock.runs_from.compare_exchange_strong(stands, real - clock.advanced))
    tally(protocol::event::kClockRuns, program);
}

std::int64_t read_stopped_clock() {
  // Another thread may have just reckoned a deadline, which a leap would cut short.
  constexpr std::int64_t kLongestLeap = 100 * kMillisecond;
  Clock& clock = job_clock();
  if (clock.runs_from != 0) return shown();
  protocol::Job::ClockReader& reader = reader_of(clock);
  std::int64_t wanted = std::max({thread.after_waits(), thread.after_spinning(), std::exchange(thread.deadline, 0)});
  const std::int64_t real = real_time(CLOCK_MONOTONIC);
  wanted = std::max(wanted, after_timer(real));
  if (reader.shown != 0 && clock.sleeps == reader.sleeps + 1)
    wanted = std::max(wanted, reader.shown + clock.last_sleep);
  wanted = std::min(wanted, shown() + kLongestLeap + (real - clock.last_read));
  raise_to(clock.advanced, wanted - settings().clock_at * kSecond);

  const std::int64_t now = shown();
  run_if_lagging(clock, reader, real, now);
  if (real - clock.last_read > kMillisecond) clock.last_read = real;
  if (reader.shown != now) reader.shown = now;
  if (reader.sleeps != clock.sleeps) reader.sleeps = clock.sleeps.load();
  thread.last_shown = now;
  thread.last_real = real;
  return now;
}

timespec read_clock() { return as_time(clock_stands() ? read_stopped_clock() : shown()); }

__attribute__((constructor)) void start_reader(int count, char** arguments) {
  if (!clock_stands()) return;
  job_clock();
  if (count > 0) program = without_folder(arguments[0]);
  for (int i = 0; i < count; ++i) command_line = 31 * command_line + hash_of(arguments[i]);
}

__attribute__((destructor)) void end_sleeper() {
  if (!clock_stands() || thread.waits != 1 || thread.last_shown != 0) return;
  job_clock().last_sleep = thread.waited;
  ++job_clock().sleeps;
}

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

void note_wait(std::int64_t length) {
  ++thread.waits;
  thread.waited += length;
}

void note_deadline(std::int64_t time) { thread.deadline = time; }

void note_timer(std::int64_t length, std::int64_t period) {
  if (!clock_stands()) return;
  timer_period = period;
  timer_shows = shown() + length;
  // The timer itself was set a moment ago.
  timer_ends = length > 0 ? real_time(CLOCK_MONOTONIC) + length - kMillisecond : 0;
}

}  // namespace ordito::inject
