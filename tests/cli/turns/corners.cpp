// Right programs that lean on a corner of a runtime. Each prints one line, and fails if that is wrong.
#include <omp.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_group.h>

#include <array>
#include <cfenv>
#include <cstdio>
#include <filesystem>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

namespace {

unsigned trail = 0;

bool shares_an_arena() {
  tbb::task_arena arena(2);
  std::array<std::atomic<int>, 2> users{};
  std::atomic<bool> has_clashed = false;
  const auto work = [&] {
    arena.execute([&] {
      tbb::parallel_for(0, 60, [&](int /*item*/) {
        std::atomic<int>& own = users.at(tbb::this_task_arena::current_thread_index());
        if (own++ > 0) has_clashed = true;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
        --own;
      });
    });
  };
  std::thread other(work);
  work();
  other.join();
  return !has_clashed;
}

bool cancels_from_within() {
  tbb::task_group_context outer;
  bool has_heard = false;
  const auto inner = [&](int /*item*/) {
    outer.cancel_group_execution();
    has_heard = tbb::is_current_task_group_canceling();
  };
  tbb::parallel_for(
      0, 1, [&](int /*item*/) { tbb::parallel_for(0, 1, inner); }, outer);
  return has_heard;
}

bool waits_in_another_arena() {
  bool has_run = false;
  tbb::parallel_for(0, 1, [&](int /*item*/) {
    tbb::task_group group;
    group.run([&] { has_run = true; });
    tbb::task_arena(2).execute([&] { group.wait(); });
  });
  return has_run;
}

bool finalizes() {
  tbb::task_scheduler_handle handle{tbb::attach{}};
  tbb::parallel_for(0, 100, [](int /*item*/) {});
  return tbb::finalize(handle, std::nothrow);
}

bool has_brief_callers() {
  const tbb::global_control most(tbb::global_control::max_allowed_parallelism, 4);
  for (int i = 0; i < 30; ++i) std::thread([] { tbb::parallel_for(0, 100, [](int /*item*/) {}); }).join();
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) < 20;
}

bool changes_rounding() {
  tbb::parallel_for(0, 100, [](int /*item*/) {});
  std::fesetround(FE_UPWARD);
  std::atomic<int> upward = 0;
  tbb::parallel_for(0, 100, [&](int /*item*/) { upward += std::fegetround() == FE_UPWARD ? 1 : 0; });
  return upward == 0;
}

void descend(int depth) {
  ++trail;
  if (depth == 0) return;
#pragma omp task
  descend(depth - 1);
}

bool chains_tasks() {
#pragma omp parallel num_threads(2)
#pragma omp single
  descend(99'999);
  return trail == 100'000;
}

bool polls_under_a_swap() {
  std::atomic<int> lock = 0;
#pragma omp parallel num_threads(2)
  for (bool goes_on = true; goes_on; lock.store(0, std::memory_order_release)) {
    for (int free = 0; !lock.compare_exchange_strong(free, 1);) free = 0;
    if (omp_get_thread_num() == 1) ++trail;
    goes_on = trail < 3;
  }
  return trail == 3;
}

bool writes_under_a_shared_mutex() {
  std::shared_mutex mutex;
#pragma omp parallel for schedule(auto) num_threads(4)
  for (long item = 0; item < 2000; ++item) {
    const std::scoped_lock lock(mutex);
    trail = trail * 31 + static_cast<unsigned>(item);
  }
  return true;
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::map<std::string, bool (*)()> corners{
      {"arena", shares_an_arena}, {"cancel", cancels_from_within}, {"wait", waits_in_another_arena},
      {"finalize", finalizes},    {"callers", has_brief_callers},  {"rounding", changes_rounding},
      {"chain", chains_tasks},    {"poll", polls_under_a_swap},    {"shared", writes_under_a_shared_mutex}};
  const bool is_right = corners.at(words[1])();
  std::printf("%u\t%s\n", trail, is_right ? "right" : "wrong");
}
