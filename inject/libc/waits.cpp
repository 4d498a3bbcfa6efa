// Every call of the C library that takes a deadline or a time-out.
#include "waits.hpp"

#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#include <csignal>

#include "interpose/replace.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIST(...) __VA_ARGS__

/// For a function whose last parameter is a deadline.
#define UNTIL(result, name, parameters, arguments)                                                             \
  REPLACE(result, name, (LIST parameters, const timespec* deadline)) {                                         \
    return wait_until(deadline, [&](const timespec* until) { return ORIGINAL(name)(LIST arguments, until); }); \
  }

/// For one that waits for `length` at most.
#define FOR(result, name, parameters, arguments, length, kind)                       \
  REPLACE(result, name, parameters) {                                                \
    return wait_for(length, Length::kind, [&] { return ORIGINAL(name) arguments; }); \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace ordito::inject {
namespace {

/// Python's threads wait so long for their turn, as often as chance has it.
constexpr std::int64_t kTurn = 5 * kMillisecond;

std::int64_t length_of(const timeval* time) {
  return time == nullptr ? 0 : nanoseconds({time->tv_sec, 0}) + 1000 * time->tv_usec;
}

/// Calls `set` with the real time at which the timer ends.
template <class Set>
int set_timer(bool is_absolute, const itimerspec* times, const Set& set) {
  if (times == nullptr || !is_absolute || !is_shown_time(times->it_value)) {
    if (times != nullptr) note_timer(is_absolute ? 0 : nanoseconds(times->it_value), nanoseconds(times->it_interval));
    return set(times);
  }
  const itimerspec real_times{times->it_interval, on_real_clock(times->it_value)};
  note_timer(time_until(times->it_value), nanoseconds(times->it_interval));
  return set(&real_times);
}

}  // namespace

// clang-format off
UNTIL(int, pthread_mutex_timedlock, (pthread_mutex_t* mutex), (mutex))
UNTIL(int, pthread_mutex_clocklock, (pthread_mutex_t* mutex, clockid_t clock), (mutex, clock))
UNTIL(int, pthread_rwlock_timedrdlock, (pthread_rwlock_t* lock), (lock))
UNTIL(int, pthread_rwlock_timedwrlock, (pthread_rwlock_t* lock), (lock))
UNTIL(int, pthread_rwlock_clockrdlock, (pthread_rwlock_t* lock, clockid_t clock), (lock, clock))
UNTIL(int, pthread_rwlock_clockwrlock, (pthread_rwlock_t* lock, clockid_t clock), (lock, clock))
UNTIL(int, pthread_timedjoin_np, (pthread_t thread, void** value), (thread, value))
UNTIL(int, pthread_clockjoin_np, (pthread_t thread, void** value, clockid_t clock), (thread, value, clock))
UNTIL(int, pthread_cond_clockwait, (pthread_cond_t* on, pthread_mutex_t* mutex, clockid_t clock), (on, mutex, clock))
UNTIL(int, cnd_timedwait, (cnd_t* on, mtx_t* mutex), (on, mutex))
UNTIL(int, mtx_timedlock, (mtx_t* mutex), (mutex))
UNTIL(int, sem_timedwait, (sem_t* semaphore), (semaphore))
UNTIL(int, sem_clockwait, (sem_t* semaphore, clockid_t clock), (semaphore, clock))
UNTIL(int, mq_timedsend, (mqd_t queue, const char* text, size_t size, unsigned rank), (queue, text, size, rank))
UNTIL(ssize_t, mq_timedreceive, (mqd_t queue, char* text, size_t size, unsigned* rank), (queue, text, size, rank))

FOR(int, nanosleep, (const timespec* length, timespec* rest), (length, rest), length, exact)
FOR(int, thrd_sleep, (const timespec* length, timespec* rest), (length, rest), length, exact)
FOR(int, usleep, (useconds_t length), (length), std::int64_t{1000} * length, exact)
FOR(unsigned, sleep, (unsigned length), (length), kSecond * length, exact)
FOR(int, select, (int count, fd_set* in, fd_set* out, fd_set* errors, timeval* length),
    (count, in, out, errors, length), length_of(length), reckoned)
FOR(int, pselect, (int count, fd_set* in, fd_set* out, fd_set* errors, const timespec* length, const sigset_t* mask),
    (count, in, out, errors, length, mask), length, reckoned)
FOR(int, poll, (pollfd* files, nfds_t count, int length), (files, count, length), kMillisecond * length, reckoned)
FOR(int, __poll_chk, (pollfd* files, nfds_t count, int length, size_t room),
    (files, count, length, room), kMillisecond * length, reckoned)
FOR(int, ppoll, (pollfd* files, nfds_t count, const timespec* length, const sigset_t* mask),
    (files, count, length, mask), length, reckoned)
FOR(int, __ppoll_chk, (pollfd* files, nfds_t count, const timespec* length, const sigset_t* mask, size_t room),
    (files, count, length, mask, room), length, reckoned)
FOR(int, epoll_wait, (int file, epoll_event* events, int count, int length),
    (file, events, count, length), kMillisecond * length, reckoned)
FOR(int, epoll_pwait, (int file, epoll_event* events, int count, int length, const sigset_t* mask),
    (file, events, count, length, mask), kMillisecond * length, reckoned)
FOR(int, sigtimedwait, (const sigset_t* signals, siginfo_t* about, const timespec* length),
    (signals, about, length), length, reckoned)
FOR(int, semtimedop, (int set, sembuf* steps, size_t count, const timespec* length),
    (set, steps, count, length), length, reckoned)
#if __GLIBC_PREREQ(2, 35)
FOR(int, epoll_pwait2, (int file, epoll_event* events, int count, const timespec* length, const sigset_t* mask),
    (file, events, count, length, mask), length, reckoned)
#endif
// clang-format on

REPLACE(int, pthread_cond_timedwait, (pthread_cond_t * on, pthread_mutex_t* mutex, const timespec* deadline)) {
  const auto original = ORIGINAL_OF_VERSION(pthread_cond_timedwait, "GLIBC_2.3.2");
  return wait_until(
      deadline, [&](const timespec* until) { return original(on, mutex, until); }, kTurn);
}

REPLACE(int, clock_nanosleep, (clockid_t clock, int flags, const timespec* time, timespec* rest)) {
  const auto wait = [&](const timespec* until) { return ORIGINAL(clock_nanosleep)(clock, flags, until, rest); };
  if ((flags & TIMER_ABSTIME) != 0) return wait_until(time, wait);
  return wait_for(time, Length::exact, [&] { return wait(time); });
}

REPLACE(unsigned, alarm, (unsigned length)) {
  note_timer(kSecond * length, 0);
  return ORIGINAL(alarm)(length);
}

REPLACE(int, timer_settime, (timer_t timer, int flags, const itimerspec* times, itimerspec* old)) {
  return set_timer((flags & TIMER_ABSTIME) != 0, times, [&](const itimerspec* real_times) {
    return ORIGINAL_OF_VERSION(timer_settime, "GLIBC_2.3.3")(timer, flags, real_times, old);
  });
}

REPLACE(int, timerfd_settime, (int file, int flags, const itimerspec* times, itimerspec* old)) {
  return set_timer((flags & TFD_TIMER_ABSTIME) != 0, times, [&](const itimerspec* real_times) {
    return ORIGINAL(timerfd_settime)(file, flags, real_times, old);
  });
}

}  // namespace ordito::inject
