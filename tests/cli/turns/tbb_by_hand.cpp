// What the preset leaves of oneTBB. A library is judged by all that it calls, so each build has one WAY.
#include <tbb/flow_graph.h>
#include <tbb/task_scheduler_observer.h>

#include "tbb_shapes.hpp"

constexpr int kItems = 60;

inline void log_items(int begin, int end) {
  work_on({begin, end}, [](Part* part, int item) {
    const tbb::spin_mutex::scoped_lock lock(spin_mutex);
    append(part, item);
  });
}

inline void outermost_group() {
  tbb::task_group group;
  for (int item = 0; item < kItems; ++item) group.run([=] { log_items(item, item + 1); });
  group.wait();
}

inline void outermost_invoke() {
  tbb::parallel_invoke([] { log_items(0, 20); }, [] { log_items(20, 40); }, [] { log_items(40, kItems); });
}

inline void flow_graph() {
  tbb::flow::graph graph;
  tbb::flow::function_node<int, int> node(graph, tbb::flow::unlimited, [](int item) {
    log_items(item, item + 1);
    return item;
  });
  for (int item = 0; item < kItems; ++item) node.try_put(item);
  graph.wait_for_all();
}

/// A thread has passed the observer before it gets a task.
inline void observer() {
  static thread_local bool has_entered = false;
  struct Observer : tbb::task_scheduler_observer {
    void on_scheduler_entry(bool) override { has_entered = true; }
  } observer;
  observer.observe();
  tbb::parallel_for(0, kItems, [](int item) {
    CHECK(has_entered);
    log_items(item, item + 1);
  });
  observer.observe(false);
}

inline void resumable_task() {
  tbb::parallel_for(0, kItems, [](int item) {
    if (item == 7) tbb::task::suspend([](tbb::task::suspend_point point) { tbb::task::resume(point); });
    log_items(item, item + 1);
  });
}

int main(int argc, char** argv) {
  const Case only = {"way", [] {
                       in_arena(threads, WAY);
                       judge_visits(parts, kItems);
                       judge_log(parts, kItems);
                     }};
  return run_cases(&only, 1, argc, argv);
}
