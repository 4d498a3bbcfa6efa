// Judges a piece of threaded work in any valid order, in C and in C++. Each item of a part is visited once, and meets
// the others in some way that gives it a place among them.
#pragma once

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kMostItems = 256, kMostParts = 8, kMostThreads = 16 };

typedef struct {
  int visits[kMostItems];
  int thread[kMostItems];  ///< By its number, if the runtime has one.
  int place[kMostItems];
  int count, last, lock;
  volatile int is_inside;
  double sum, places;
  float narrow_sum;
  int passed[kMostThreads];
  pthread_mutex_t mutex;
} Part;

static Part parts[kMostParts];
static int threads;
static uint64_t digest;
static int broken_line;

#define CHECK(condition) ((condition) ? (void)0 : __atomic_store_n(&broken_line, __LINE__, __ATOMIC_RELAXED))

static void absorb(const void* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) digest = (digest ^ ((const unsigned char*)bytes)[i]) * 1099511628211u;
}

/// For a time that differs from run to run.
static void dawdle(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  for (volatile long left = now.tv_nsec % 61 == 0 ? 50000 : now.tv_nsec % 1000; left > 0;) left = left - 1;
}

/// The first n add up to n / (n + 1).
static double term(int item) { return 1 / ((item + 1.0) * (item + 2.0)); }

static void visit(Part* part, int item, int thread) {
  if (item < 0 || item >= kMostItems) abort();
  dawdle();
  ++part->visits[item];
  part->thread[item] = thread;
}

/// Under a lock.
static void append(Part* part, int item) {
  CHECK(!part->is_inside);
  part->is_inside = 1;
  const int place = part->count;
  dawdle();
  part->place[item] = place;
  part->count = place + 1;
  part->sum += term(item);
  part->is_inside = 0;
}

static void judge_visits(Part* part, int items) {
  for (int item = 0; item < kMostItems; ++item) CHECK(part->visits[item] == (item < items));
  absorb(part->thread, sizeof part->thread);
}

static void judge_sum(double sum, int items) {
  CHECK(fabs(sum - items / (items + 1.0)) < 1e-5);
  absorb(&sum, sizeof sum);
}

static void judge_places(Part* part, int items) {
  char is_taken[kMostItems] = {0};
  for (int item = 0; item < items; ++item) {
    const int place = part->place[item];
    CHECK(place >= 0 && place < items && !is_taken[place]++);
  }
  absorb(part->place, sizeof part->place);
}

static void judge_log(Part* part, int items) {
  CHECK(part->count == items);
  judge_places(part, items);
  judge_sum(part->sum, items);
}

static void judge_log_in_order(Part* part, int items) {
  judge_log(part, items);
  for (int item = 0; item < items; ++item) CHECK(part->place[item] == item);
}

/// Each has exchanged its number, from 1, for that of the one before it.
static void judge_chain(Part* part, int items) {
  int length = 0;
  for (int item = part->last; item != 0 && length <= items; item = part->place[item - 1]) ++length;
  CHECK(length == items);
  absorb(part->place, sizeof part->place);
}

static void await(int* word, int least, int yields) {
  while (__atomic_load_n(word, __ATOMIC_ACQUIRE) < least) {
    if (yields) sched_yield();
  }
}

typedef struct {
  const char* name;
  void (*run)(void);
} Case;

/// The arguments are the number of threads and, to run only that one, a case's number.
static int run_cases(const Case* cases, int count, int argc, char** argv) {
  threads = atoi(argv[1]);
  for (int number = 0; number < count; ++number) {
    if (argc > 2 && atoi(argv[2]) != number) continue;
    memset(parts, 0, sizeof parts);
    for (int i = 0; i < kMostParts; ++i) pthread_mutex_init(&parts[i].mutex, NULL);
    digest = 14695981039346656037u;
    broken_line = 0;
    srand(1);
    cases[number].run();
    printf("%d %s\t%016llx\t", number, cases[number].name, (unsigned long long)digest);
    broken_line == 0 ? puts("right") : printf("wrong at line %d\n", broken_line);
    fflush(stdout);
  }
  return 0;
}
