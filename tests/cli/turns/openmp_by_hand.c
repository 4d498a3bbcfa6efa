// Cases that a generator does not make. Each is judged as the generated ones are.
#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "judge_of_threads.h"

enum { kItems = 60 };

static void log_item(int item) {
  visit(parts, item, omp_get_thread_num());
#pragma omp critical
  append(parts, item);
}

static void judge_all(void) {
  judge_visits(parts, kItems);
  judge_log(parts, kItems);
}

static void appends(void) {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int item = 0; item < kItems; ++item) log_item(item);
  judge_all();
}

/// Only a run that loses no update is right.
static void race(void) {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int item = 0; item < kItems; ++item) append(parts, item);
  judge_log(parts, kItems);
}

/// The runtime's threads are not in the child, so its region has one.
static void forks(void) {
  appends();
  memset(parts, 0, sizeof parts);
  const pid_t child = fork();
  if (child == 0) threads = 1;
  appends();
  if (child == 0) _exit(broken_line != 0);
  int status = 1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/// The first thread is blocked in the kernel until the last has had its turns.
static void sleeps(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
#pragma omp parallel num_threads(threads)
  {
    char byte = 0;
    const int me = omp_get_thread_num();
    if (me == 0) CHECK(read(ends[0], &byte, 1) == 1);
    for (int item = me; item < kItems; item += threads) log_item(item);
    if (me == threads - 1) CHECK(write(ends[1], &byte, 1) == 1);
  }
  judge_all();
}

static void cancels(void) {
#pragma omp parallel num_threads(threads)
#pragma omp for schedule(dynamic)
  for (int item = 0; item < 200; ++item) {
    visit(parts + 1, item, 0);
#pragma omp cancel for if (item == 9)
  }
  CHECK(omp_get_cancellation() && parts[1].visits[9] == 1);
}

static void nests(void) {
  omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(threads)
  for (int row = 0; row < kItems; row += 10) {
#pragma omp parallel for schedule(dynamic) num_threads(2)
    for (int item = row; item < row + 10; ++item) {
      CHECK(omp_get_num_threads() == 2);
      log_item(item);
    }
  }
  judge_all();
}

static void makes_tasks_under_a_lock(void) {
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int item = 0; item < kItems; ++item) {
#pragma omp critical
    {
#pragma omp task
      log_item(item);
    }
  }
  judge_all();
}

// A file that has one of these is named for it, whichever of its cases runs.
#ifdef WITH_UNKNOWN_CALLS
static void detaches(void) {
  omp_event_handle_t event;
#pragma omp parallel num_threads(threads)
#pragma omp single
  {
#pragma omp task detach(event)
    log_item(0);
    for (int item = 1; item < kItems; ++item) log_item(item);
    omp_fulfill_event(event);
  }
  judge_all();
}

static void waves(void) {
#pragma omp parallel for ordered(1) schedule(dynamic) num_threads(2)
  for (int item = 0; item < kItems; ++item) {
#pragma omp ordered depend(sink : item - 1)
    log_item(item);
#pragma omp ordered depend(source)
  }
  judge_log_in_order(parts, kItems);
}
#endif

static const Case cases[] = {
    {"appends", appends},
    {"race", race},
    {"forks", forks},
    {"sleeps", sleeps},
    {"cancels", cancels},
    {"nests", nests},
    {"locked", makes_tasks_under_a_lock},
#ifdef WITH_UNKNOWN_CALLS
    {"detaches", detaches},
    {"waves", waves},
#endif
};

int main(int argc, char** argv) { return run_cases(cases, sizeof cases / sizeof *cases, argc, argv); }
