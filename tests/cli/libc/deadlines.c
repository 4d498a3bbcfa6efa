// Waits a fifth of a second in each way that takes a time of day, and prints the name and the real length of each.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static struct timespec soon(void) {
  const double end = seconds(CLOCK_REALTIME) + 0.2;
  return (struct timespec){(time_t)end, (long)(1e9 * (end - (time_t)end))};
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t held_c11;

static void* hold(void* ready) {
  pthread_mutex_lock(&held);
  pthread_rwlock_wrlock(&written);
  mtx_lock(&held_c11);
  sem_post(ready);
  pause();
  return NULL;
}

#define TIME(...)                                                                                 \
  do {                                                                                            \
    const double start = seconds(CLOCK_MONOTONIC), shown = seconds(CLOCK_REALTIME);               \
    const struct itimerspec timer = {{0, 0}, soon()};                                             \
    const struct timespec* end = &timer.it_value;                                                 \
    __VA_ARGS__;                                                                                  \
    printf("%f %f %s\n", seconds(CLOCK_MONOTONIC) - start, seconds(CLOCK_REALTIME) - shown, #__VA_ARGS__); \
  } while (0)

int main(void) {
  sigset_t alarms;
  sigemptyset(&alarms);
  sigaddset(&alarms, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarms, NULL);
  sem_t empty;
  sem_init(&empty, 0, 0);
  mtx_init(&held_c11, mtx_timed);
  pthread_t holder;
  pthread_create(&holder, NULL, hold, &empty);
  sem_wait(&empty);
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  mtx_t mutex_c11;
  cnd_t never_c11;
  mtx_init(&mutex_c11, mtx_plain);
  cnd_init(&never_c11);
  mtx_lock(&mutex_c11);
  timer_t posix;
  timer_create(CLOCK_REALTIME, NULL, &posix);
  const int file = timerfd_create(CLOCK_REALTIME, 0);
  long word = 0;
  char text[8192];

  TIME(pthread_mutex_timedlock(&held, end));
  TIME(pthread_mutex_clocklock(&held, CLOCK_REALTIME, end));
  TIME(pthread_rwlock_timedrdlock(&written, end));
  TIME(pthread_rwlock_timedwrlock(&written, end));
  TIME(pthread_rwlock_clockrdlock(&written, CLOCK_REALTIME, end));
  TIME(pthread_rwlock_clockwrlock(&written, CLOCK_REALTIME, end));
  TIME(pthread_timedjoin_np(holder, NULL, end));
  TIME(pthread_clockjoin_np(holder, NULL, CLOCK_REALTIME, end));
  TIME(pthread_cond_timedwait(&never, &mutex, end));
  TIME(pthread_cond_clockwait(&never, &mutex, CLOCK_REALTIME, end));
  TIME(cnd_timedwait(&never_c11, &mutex_c11, end));
  TIME(mtx_timedlock(&held_c11, end));
  TIME(sem_timedwait(&empty, end));
  TIME(sem_clockwait(&empty, CLOCK_REALTIME, end));
  TIME(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, end, NULL));
  TIME(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, end, NULL, FUTEX_BITSET_MATCH_ANY));
  TIME(timer_settime(posix, TIMER_ABSTIME, &timer, NULL); sigwaitinfo(&alarms, NULL));
  TIME(timerfd_settime(file, TFD_TIMER_ABSTIME, &timer, NULL); read(file, text, 8));
  snprintf(text, sizeof text, "/deadlines-%d", getpid());
  const mqd_t queue = mq_open(text, O_RDWR | O_CREAT, 0600, NULL);
  mq_unlink(text);
  if (queue >= 0) TIME(mq_timedreceive(queue, text, sizeof text, NULL, end));
}
