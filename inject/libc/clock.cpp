// Stops the time of day at ORDITO_CLOCK_AT, or shifts it by ORDITO_CLOCK_SHIFT. Sleeps, time-outs and the monotonic
// clock keep their real length.
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>

#include "replace.hpp"

namespace ordito::inject {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;

std::int64_t nanoseconds(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }
timespec as_time(std::int64_t count) { return {count / kSecond, count % kSecond}; }

std::int64_t real(clockid_t clock) {
  timespec time{};
  ORIGINAL(clock_gettime)(clock, &time);
  return nanoseconds(time);
}

bool is_on() { return settings().clock_at != 0 || settings().clock_shift != 0; }

/// A loop that waits for the clock would never end. So the stopped clock moves for one, by amounts that repeat.
struct Waiting {
  std::int64_t reads;
  std::int64_t last_sleep;
  int sleeps;  ///< Since the last read.
  int rounds;  ///< Of one sleep and a read, in a row.

  std::int64_t step_for_read() {
    constexpr std::int64_t kTick = kSecond / 100;
    constexpr std::int64_t kMostIdleReads = 100'000;
    constexpr int kRoundsOfALoop = 3;
    const bool after_one_sleep = sleeps == 1 && reads > 0;
    if (sleeps > 0) rounds = after_one_sleep ? std::min(rounds + 1, kRoundsOfALoop) : 0;
    sleeps = 0;
    if (after_one_sleep && rounds == kRoundsOfALoop) return (last_sleep + kTick - 1) / kTick * kTick;
    return ++reads > kMostIdleReads ? 1000 : 0;
  }
};

thread_local Waiting waiting;
std::atomic<std::int64_t> waited;

void note_sleep(std::int64_t length) {
  waiting.sleeps = std::min(waiting.sleeps + 1, 2);
  waiting.last_sleep = std::max<std::int64_t>(length, 0);
}

std::int64_t shown() {
  if (settings().clock_at != 0) return settings().clock_at * kSecond + waited;
  return real(CLOCK_REALTIME) + settings().clock_shift * kSecond;
}

timespec read_clock() {
  waited += waiting.step_for_read();
  return as_time(shown());
}

/// A condition variable does not tell its clock, but no machine has been up for 30 years. Past 2200 is for ever.
bool is_time_of_day(const timespec& deadline) {
  return is_on() && deadline.tv_sec > 1'000'000'000 && deadline.tv_sec < 7'000'000'000;
}

/// On older systems dlsym gives the form for an earlier layout of condition variables.
auto original_condition_wait() {
  static std::atomic<void*> found;
  if (found == nullptr) found = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
  if (found == nullptr) found = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
  return reinterpret_cast<decltype(&pthread_cond_timedwait)>(found.load());
}

/// Calls `wait` with the real deadline. One that times out counts as a sleep.
template <class Wait>
int wait_until(const timespec* deadline, const Wait& wait) {
  if (deadline == nullptr || !is_time_of_day(*deadline)) return wait(deadline);
  const std::int64_t length = nanoseconds(*deadline) - shown();
  const timespec real_deadline = on_real_clock(*deadline);
  const int result = wait(&real_deadline);
  if (real(CLOCK_REALTIME) >= nanoseconds(real_deadline)) note_sleep(length);
  return result;
}

}  // namespace

timespec on_real_clock(const timespec& deadline) {
  return is_time_of_day(deadline) ? as_time(nanoseconds(deadline) - shown() + real(CLOCK_REALTIME)) : deadline;
}

REPLACE(int, clock_gettime, (clockid_t clock, timespec* time)) {
  if (!is_on() || (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE && clock != CLOCK_TAI))
    return ORIGINAL(clock_gettime)(clock, time);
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
  return place == nullptr ? now : *place = now;
}

REPLACE(int, timespec_get, (timespec * time, int base)) {
  return base == TIME_UTC ? (replaced_clock_gettime(CLOCK_REALTIME, time), base) : ORIGINAL(timespec_get)(time, base);
}

REPLACE(int, nanosleep, (const timespec* length, timespec* rest)) {
  note_sleep(nanoseconds(*length));
  return ORIGINAL(nanosleep)(length, rest);
}

REPLACE(int, usleep, (useconds_t length)) {
  note_sleep(std::int64_t{1000} * length);
  return ORIGINAL(usleep)(length);
}

REPLACE(unsigned, sleep, (unsigned length)) {
  note_sleep(kSecond * length);
  return ORIGINAL(sleep)(length);
}

// Python before 3.11 sleeps so.
REPLACE(int, select, (int count, fd_set* in, fd_set* out, fd_set* errors, timeval* length)) {
  if (count == 0 && length != nullptr) note_sleep(nanoseconds({length->tv_sec, 1000 * length->tv_usec}));
  return ORIGINAL(select)(count, in, out, errors, length);
}

REPLACE(int, clock_nanosleep, (clockid_t clock, int flags, const timespec* time, timespec* rest)) {
  const auto wait = [&](const timespec* until) { return ORIGINAL(clock_nanosleep)(clock, flags, until, rest); };
  if (flags == TIMER_ABSTIME && clock == CLOCK_REALTIME) return wait_until(time, wait);
  note_sleep(nanoseconds(*time) - (flags == TIMER_ABSTIME ? real(clock) : 0));
  return wait(time);
}

REPLACE(int, pthread_cond_timedwait, (pthread_cond_t * condition, pthread_mutex_t* mutex, const timespec* deadline)) {
  return wait_until(deadline,
                    [&](const timespec* until) { return original_condition_wait()(condition, mutex, until); });
}

REPLACE(int, pthread_cond_clockwait,
        (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline)) {
  return wait_until(deadline, [&](const timespec* until) {
    return ORIGINAL(pthread_cond_clockwait)(condition, mutex, clock, until);
  });
}

REPLACE(int, pthread_mutex_timedlock, (pthread_mutex_t * mutex, const timespec* deadline)) {
  return wait_until(deadline, [&](const timespec* until) { return ORIGINAL(pthread_mutex_timedlock)(mutex, until); });
}

REPLACE(int, sem_timedwait, (sem_t * semaphore, const timespec* deadline)) {
  return wait_until(deadline, [&](const timespec* until) { return ORIGINAL(sem_timedwait)(semaphore, until); });
}

REPLACE(int, sem_clockwait, (sem_t * semaphore, clockid_t clock, const timespec* deadline)) {
  return wait_until(deadline, [&](const timespec* until) { return ORIGINAL(sem_clockwait)(semaphore, clock, until); });
}

}  // namespace ordito::inject
