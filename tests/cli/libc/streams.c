// Draws from the system's random source in threads and processes that are started in every way.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

static sem_t fired;

static int draw(void* unused) {
  unsigned long word = 0;
  getrandom(&word, sizeof word, 0);
  return dprintf(1, "%016lx\n", word) < 0;
}

static void on_timer(union sigval unused) {
  draw(NULL);
  sem_post(&fired);
}

int main(int count, char** words) {
  draw(NULL);
  if (count > 1) return 0;
  char* child[] = {words[0], "child", NULL};
  sem_init(&fired, 0, 0);
  for (int i = 0; i < 2; ++i) {
    thrd_t thread;
    thrd_create(&thread, draw, NULL);
    thrd_join(thread, NULL);

    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 1000}}, NULL);
    sem_wait(&fired);

    if (vfork() == 0) _exit(execl(words[0], words[0], "child", (char*)NULL));
    wait(NULL);
    if (vfork() == 0) _exit(execle(words[0], words[0], "child", (char*)NULL, environ));
    wait(NULL);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(draw(NULL));
    wait(NULL);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(execv(words[0], child));
    wait(NULL);
    if (fork() == 0) _exit(syscall(SYS_execve, words[0], child, environ));
    wait(NULL);
    draw(NULL);
  }
  syscall(SYS_execve, words[0], child, environ);
}
