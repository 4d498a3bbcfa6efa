// The ways in which a generated program gives its items to oneTBB.
#pragma once

#include <tbb/enumerable_thread_specific.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>
#include <tbb/parallel_reduce.h>
#include <tbb/parallel_scan.h>
#include <tbb/parallel_sort.h>
#include <tbb/spin_mutex.h>
#include <tbb/task_group.h>

#include <numeric>
#include <vector>

#include "judge_of_threads.h"

using Range = tbb::blocked_range<int>;
using Meet = void (*)(Part*, int);

static tbb::spin_mutex spin_mutex;

template <class Work>
void in_arena(int size, const Work& work) {
  const tbb::global_control most(tbb::global_control::max_allowed_parallelism, size);
  tbb::task_arena(size).execute(work);
}

inline void work_on(const Range& range, Meet meet) {
  for (int item = range.begin(); item < range.end(); ++item) {
    const int thread = tbb::this_task_arena::current_thread_index();
    CHECK(thread >= 0 && thread < tbb::this_task_arena::max_concurrency());
    visit(parts, item, thread);
    meet(parts, item);
  }
}

template <class Partitioner>
void by_for(int items, int grain, Meet meet) {
  Partitioner partitioner;
  tbb::parallel_for(
      Range(0, items, grain), [&](const Range& range) { work_on(range, meet); }, partitioner);
}

/// Its join does not commute.
struct Stretch {
  Stretch(Meet with) : meet(with) {}
  Stretch(Stretch& left, tbb::split) : meet(left.meet) {}

  void operator()(const Range& range) {
    work_on(range, meet);
    for (int item = range.begin(); item < range.end(); ++item) items.push_back(item), sum += term(item);
  }
  void join(const Stretch& right) {
    items.insert(items.end(), right.items.begin(), right.items.end());
    sum += right.sum;
  }

  Meet meet;
  std::vector<int> items;
  float sum = 0;
};

template <class Partitioner>
void by_reduce(int items, int grain, Meet meet) {
  Partitioner partitioner;
  Stretch whole(meet);
  tbb::parallel_reduce(Range(0, items, grain), whole, partitioner);
  std::vector<int> expected(items);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(whole.items == expected);
  judge_sum(whole.sum, items);
}

inline void by_scan(int items, int grain, Meet meet) {
  std::vector<float> sums(items);
  const auto scan = [&](const Range& range, float sum, bool is_final) {
    if (is_final) work_on(range, meet);
    for (int item = range.begin(); item < range.end(); ++item) {
      sum += term(item);
      if (is_final) sums[item] = sum;
    }
    return sum;
  };
  tbb::parallel_scan(Range(0, items, grain), 0.0F, scan, std::plus<>());
  for (int item = 0; item < items; ++item) judge_sum(sums[item], item + 1);
}

/// Keys with many ties.
inline void after_sort(int items, int grain, Meet meet) {
  std::vector<int> values(5000);
  std::iota(values.begin(), values.end(), 0);
  const auto is_less = [](int a, int b) { return a % 37 < b % 37; };
  tbb::parallel_sort(values.begin(), values.end(), is_less);
  CHECK(std::is_sorted(values.begin(), values.end(), is_less));
  CHECK(std::accumulate(values.begin(), values.end(), 0) == 4999 * 2500);
  absorb(values.data(), values.size() * sizeof(int));
  by_for<tbb::auto_partitioner>(items, grain, meet);
}

using Inner = std::function<void(const Range&)>;

inline void in_fifths(int items, const Inner& inner) {
  tbb::parallel_for(0, 5, [&](int fifth) { inner(Range(items * fifth / 5, items * (fifth + 1) / 5)); });
}

inline void by_nested_for(int items, int, Meet meet) {
  in_fifths(items, [&](const Range& outer) {
    tbb::this_task_arena::isolate([&] { tbb::parallel_for(outer, [&](const Range& range) { work_on(range, meet); }); });
  });
}

inline void by_inner_groups(int items, int, Meet meet) {
  in_fifths(items, [&](const Range& range) {
    tbb::task_group group;
    for (int item = range.begin(); item < range.end(); ++item) group.run([=] { work_on({item, item + 1}, meet); });
    CHECK(group.wait() == tbb::complete);
    for (int item = range.begin(); item < range.end(); ++item) CHECK(parts->visits[item] == 1);
  });
}

inline void by_inner_invoke(int items, int, Meet meet) {
  in_fifths(items, [&](const Range& range) {
    const int middle = std::midpoint(range.begin(), range.end());
    tbb::parallel_invoke(
        [&] {
          work_on({range.begin(), middle}, meet);
        },
        [&] {
          work_on({middle, range.end()}, meet);
        });
  });
}

inline void by_sums_of_threads(int items, int, Meet meet) {
  tbb::enumerable_thread_specific<float> sums;
  in_fifths(items, [&](const Range& range) {
    work_on(range, meet);
    for (int item = range.begin(); item < range.end(); ++item) sums.local() += term(item);
  });
  judge_sum(sums.combine(std::plus<>()), items);
}

/// Which items a loop that ends early has reached is not judged.
inline void after_exception(int items, int grain, Meet meet) {
  int caught = 0;
  try {
    in_fifths(100, [&](const Range& range) {
      dawdle();
      if (range.begin() == 20 * (grain % 5)) throw 7;
    });
  } catch (int thrown) {
    caught = thrown;
  }
  CHECK(caught == 7);
  by_reduce<tbb::auto_partitioner>(items, grain, meet);
}

inline void after_cancellation(int items, int grain, Meet meet) {
  tbb::task_group_context context;
  const auto search = [&](int item) {
    visit(parts + 1, item, 0);
    if (item == 9 * grain) context.cancel_group_execution();
  };
  tbb::parallel_for(0, 200, search, context);
  CHECK(context.is_group_execution_cancelled() && parts[1].visits[9 * grain] == 1);
  for (const int visits : parts[1].visits) CHECK(visits <= 1);
  by_for<tbb::auto_partitioner>(items, grain, meet);
}

/// An item for each thread, and they all meet.
template <class Partitioner>
void after_barrier(int items, int grain, Meet meet) {
  const int size = tbb::this_task_arena::max_concurrency();
  const auto wait_for_all = [&](int item) {
    parts[1].place[item] = tbb::this_task_arena::current_thread_index();
    __atomic_fetch_add(&parts[1].count, 1, __ATOMIC_SEQ_CST);
    await(&parts[1].count, size, 1);
  };
  tbb::parallel_for(0, size, wait_for_all, Partitioner());
  judge_places(parts + 1, size);
  by_for<Partitioner>(items, grain, meet);
}
