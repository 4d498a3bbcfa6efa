// The ways in which a generated program gives its items to threads of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "judge_of_threads.h"

using Meet = void (*)(Part*, int);
using Work = std::function<void(int)>;

inline void work_on(int item, int thread, Meet meet) {
  visit(parts, item, thread);
  meet(parts, item);
}

inline void with_std_threads(const Work& work, const std::function<void()>& meanwhile) {
  std::vector<std::thread> pool;
  for (int thread = 0; thread < threads; ++thread) pool.emplace_back(work, thread);
  meanwhile();
  for (std::thread& thread : pool) thread.join();
}

/// They end by pthread_exit, and are joined backwards.
inline void with_pthreads(const Work& work, const std::function<void()>& meanwhile) {
  struct Start {
    const Work* work;
    int number;
    pthread_t thread;
  };
  std::vector<Start> starts(threads);
  const auto run = [](void* argument) -> void* {
    const Start& start = *static_cast<Start*>(argument);
    (*start.work)(start.number);
    pthread_exit(argument);
  };
  for (int number = 0; number < threads; ++number) {
    starts[number] = {&work, number, {}};
    CHECK(pthread_create(&starts[number].thread, nullptr, run, &starts[number]) == 0);
  }
  meanwhile();
  for (int number = threads; number-- > 0;) {
    void* result = nullptr;
    CHECK(pthread_join(starts[number].thread, &result) == 0 && result == &starts[number]);
  }
}

using Threads = decltype(&with_pthreads);

inline void by_strides(Threads with, int items, Meet meet) {
  const auto work = [&](int thread) {
    for (int item = thread; item < items; item += threads) work_on(item, thread, meet);
  };
  with(work, [] {});
}

/// The thread that made them works too.
inline void by_counter(Threads with, int items, Meet meet) {
  std::atomic<int> next = 0;
  const auto work = [&](int thread) {
    for (int item = 0; (item = next++) < items;) work_on(item, thread, meet);
  };
  with(work, [&] { work(threads); });
}

inline void by_short_queue(Threads with, int items, Meet meet) {
  std::mutex mutex;
  std::condition_variable has_item, has_room;
  std::deque<int> queue;
  const auto work = [&](int thread) {
    for (;;) {
      std::unique_lock lock(mutex);
      has_item.wait(lock, [&] { return !queue.empty(); });
      const int item = queue.front();
      queue.pop_front();
      lock.unlock();
      has_room.notify_one();
      if (item >= items) return;
      work_on(item, thread, meet);
    }
  };
  with(work, [&] {
    for (int item = 0; item < items + threads; ++item) {
      std::unique_lock lock(mutex);
      CHECK(has_room.wait_for(lock, std::chrono::minutes(1), [&] { return queue.size() < 3; }));
      queue.push_back(item);
      has_item.notify_one();
    }
  });
}

inline void by_waves(Threads with, int items, Meet meet) {
  constexpr int kWaves = 4;
  std::mutex mutex;
  std::condition_variable begun, ended;
  std::atomic<int> next = 0;
  int wave = 0;
  int busy = 0;
  const auto work = [&](int thread) {
    for (int own = 1; own <= kWaves; ++own) {
      std::unique_lock lock(mutex);
      begun.wait(lock, [&] { return wave == own; });
      lock.unlock();
      for (int item = 0; (item = next++) < items * own / kWaves;) work_on(item, thread, meet);
      lock.lock();
      if (--busy == 0) ended.notify_one();
    }
  };
  with(work, [&] {
    for (std::unique_lock lock(mutex); wave < kWaves;) {
      next = items * wave++ / kWaves;
      busy = threads;
      begun.notify_all();
      ended.wait(lock, [&] { return busy == 0; });
    }
  });
}

/// Each thread starts another.
inline void by_grandchildren(Threads with, int items, Meet meet) {
  std::atomic<int> next = 0;
  const auto take = [&](int thread) {
    for (int item = 0; (item = next++) < items;) work_on(item, thread, meet);
  };
  const auto work = [&](int thread) {
    std::thread child(take, threads + thread);
    take(thread);
    child.join();
  };
  with(work, [] {});
}
