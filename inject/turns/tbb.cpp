// oneTBB as a shared library. Its algorithms are templates in the program, which hand tasks to the library. We run
// those ourselves: the first owns all the threads, each split gives half of them to its right part, and nothing is
// stolen.
#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <typeinfo>
#include <utility>
#include <vector>

#include "interpose/replace.hpp"
#include "turns/team.hpp"

namespace ordito::turns {

// As the library's interface lays them out.
struct Execution {
  void* context;
  std::uint16_t original_slot;
  std::uint16_t wanted_slot;
};

struct Waiter {
  std::uint64_t version;
  std::atomic<std::uint64_t> references;
};

struct ContextHead {
  std::uint64_t environment;
  std::uint32_t is_cancelled;
  std::uint8_t version;
  bool has_environment : 1;
  bool has_concurrent_wait : 1;
  bool is_bound : 1;
};

class TbbTask {
 public:
  virtual ~TbbTask() = default;
  virtual TbbTask* execute(Execution& execution) = 0;
  virtual TbbTask* cancel(Execution& execution) = 0;
};

ORDITO_DECLARE_AS(ORDITO_TBB_is_cancelled, bool, replaced_is_cancelled, (void*));

namespace {

struct Job {
  TbbTask* task;
  void* context;
  void* parent = nullptr;  ///< The context of the task that made it.
};

/// The contexts of the tasks that a thread is in. A bound one is cancelled with its parent.
struct Nesting {
  void* context;
  const Nesting* outer = nullptr;
  const Nesting* parent = nullptr;

  [[nodiscard]] static const Nesting* find(const Nesting* from, const void* context) {
    while (from != nullptr && from->context != context) from = from->outer;
    return from;
  }

  [[nodiscard]] bool is_cancelled(const Module& scope) const {
    if (ORDITO_REAL_IN(scope, is_cancelled)(context)) return true;
    if (parent == nullptr || (parent->context != context && !static_cast<ContextHead*>(context)->is_bound) ||
        !parent->is_cancelled(scope))
      return false;
    ORDITO_ENTRY(scope, cancel, bool (*)(void*))(context);
    return true;
  }
};

const void* const* table_of(const TbbTask& task) { return *reinterpret_cast<const void* const* const*>(&task); }

/// What tasks have thrown, by their context, until someone waits for that.
class Failures {
 public:
  static void note(void* context) {
    const std::scoped_lock lock(mutex_);
    all().try_emplace(context, std::current_exception());
    count_ = all().size();
  }

  static void rethrow(void* context) {
    if (count_ == 0) return;
    std::unique_lock lock(mutex_);
    const auto found = all().extract(context);
    count_ = all().size();
    lock.unlock();
    if (found) std::rethrow_exception(found.mapped());
  }

 private:
  static std::map<void*, std::exception_ptr>& all() {
    static auto* const kAll = new std::map<void*, std::exception_ptr>;
    return *kAll;
  }

  static inline SpinLock mutex_;
  static inline std::atomic<std::size_t> count_ = 0;
};

class Worker;

/// One call of an algorithm.
struct Run {
  const Module* scope = nullptr;
  Team* team = nullptr;         ///< Null if it has one thread.
  const void* table = nullptr;  ///< Of the tasks that are handed on.
  bool reduces = false;
  int concurrency = 1;
  std::fenv_t environment{};
  std::vector<Worker*> workers;
  std::size_t size = 0;
  std::atomic<int> at_work = 0;
  Run* next_spare = nullptr;
};

ORDITO_THREAD_LOCAL Worker* worker = nullptr;
/// The same, while the thread is in another arena.
ORDITO_THREAD_LOCAL Worker* away = nullptr;
/// A run keeps its helpers.
Run* spare_runs = nullptr;
SpinLock spare_runs_lock;
/// The contexts in which the thread has given tasks to the library's own pool, until it waits for them.
thread_local std::set<void*> groups_in_pool;

/// The threads in an arena have numbers of their own, and a run of ours takes them all. So an arena that two threads
/// are ever in at once is left to the library.
class InArena {
 public:
  InArena(const Module& scope, void* arena) : arena_(arena), outer_(std::exchange(current_, this)) {
    constexpr Nanoseconds kLongestWait = 20'000 * kMillisecond;
    if (const std::scoped_lock lock(mutex_); true) {
      use_ = &all()[arena];
      if (use_->thread == nullptr) use_->thread = &current_;
      ++use_->entries;
      if (use_->thread == &current_) return;
      use_->is_shared = true;
    }
    note_file(scope, "several threads enter one task_arena, where its tasks run in any order");
    const Nanoseconds until = time_by(CLOCK_MONOTONIC) + kLongestWait;
    while (use_->has_run && away == nullptr && time_by(CLOCK_MONOTONIC) < until) yield();
  }
  ~InArena() {
    current_ = outer_;
    const std::scoped_lock lock(mutex_);
    if (--use_->entries == 0 && !use_->is_shared) all().erase(arena_);
  }
  InArena(const InArena&) = delete;
  InArena& operator=(const InArena&) = delete;

  /// Says whether the thread has the arena that it is in to itself.
  static bool note_run(bool has_run) {
    if (current_ == nullptr) return true;
    const std::scoped_lock lock(mutex_);
    if (!has_run || !current_->use_->is_shared) current_->use_->has_run = has_run;
    return !current_->use_->is_shared;
  }

 private:
  struct Use {
    const void* thread = nullptr;
    int entries = 0;
    bool is_shared = false;
    std::atomic<bool> has_run = false;
  };

  static std::map<void*, Use>& all() {
    static auto* const kAll = new std::map<void*, Use>;
    return *kAll;
  }

  static inline SpinLock mutex_;
  static inline ORDITO_THREAD_LOCAL InArena* current_ = nullptr;
  void* arena_;
  InArena* outer_;
  Use* use_ = nullptr;
};

class Worker {
 public:
  Worker(Run& of, int place) : run(of), number(place) {}

  /// A range gives its right part the larger half, and a partitioner that names slots its left one.
  void offer(Job job, bool names_slot) {
    job.parent = context();
    if (span_ == 1 || depth_ > 1 || table_of(*job.task) != run.table) {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(job);
      return;
    }
    const int kept = (span_ + (names_slot ? 1 : 0)) / 2;
    Worker& right = *run.workers[number + kept];
    right.span_ = std::exchange(span_, kept) - kept;
    right.first_ = job;
    // A right part gets a sum of its own only if its left one has not ended. So we wait until it has written that into
    // the node between them, which was allocated last, or is further on.
    const bool waits = run.reduces && run.team->region->mode != Mode::alone;
    const std::string node(waits ? newest : std::string_view());
    right.has_begun = false;
    ++run.at_work;
    run.team->add(right.number);
    right.gate_.open();
    for (int tries = 0; waits && !right.has_begun && !self->holds_locks() && node == newest; ++tries) {
      tries < 1000 && run.team->spins() ? __builtin_ia32_pause() : yield();
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (tries % 1024 == 1023) self->note_yield();
    }
  }

  /// With all that it leads to on this thread.
  void perform_all(Job job) {
    const std::size_t floor = jobs_.size();
    ++depth_;
    perform(job);
    while (const std::optional<Job> next = take(floor, nullptr)) perform(*next);
    --depth_;
  }

  /// Others' tasks stay, since the thread may hold a lock that they take.
  void perform_group(const Waiter& waiter, void* group) {
    while (waiter.references != 0) {
      const std::optional<Job> next = take(0, group);
      if (!next) return;
      ++depth_;
      perform(*next);
      --depth_;
    }
  }

  /// On the thread that called the algorithm.
  void lead(Job job) {
    span_ = static_cast<int>(run.size);
    first_ = job;
    run.at_work = 1;
    if (run.team != nullptr) run.team->add(0);
    work();
    for (bool spins = true; run.team != nullptr && !gate_.pass(spins && run.team->spins(), kPatience); spins = false)
      look_for_stall();
  }

  /// The library ends only once no thread knows it.
  void retire() {
    is_retired_ = true;
    gate_.open();
    pthread_join(thread, nullptr);
  }

  void help() {
    for (bool spins = false;;) {
      if (!gate_.pass(std::exchange(spins, false), kPatience)) {
        look_for_stall();
        continue;
      }
      if (is_retired_) return;
      spins = run.team->spins();
      std::fesetenv(&run.environment);
      work();
    }
  }

  [[nodiscard]] void* context() const { return nesting != nullptr ? nesting->context : nullptr; }

  Run& run;
  const int number;
  pthread_t thread{};
  int slot = number;
  const Nesting* nesting = nullptr;
  std::string_view newest;  ///< Its last allocation.
  std::atomic<bool> has_begun = false;

 private:
  static constexpr Nanoseconds kPatience = 100 * kMillisecond;

  void work() {
    worker = this;
    note_scope(*run.scope);
    if (run.team != nullptr) run.team->begin(number);
    perform_all(first_);
    has_begun = true;
    worker = nullptr;
    if (run.team != nullptr) run.team->leave();
    finish();
  }

  void finish() {
    Worker& leader = *run.workers[0];
    if (const bool has_team = run.team != nullptr; --run.at_work == 0 && has_team) leader.gate_.open();
  }

  void perform(Job job) {
    const Nesting own{job.context, nesting, Nesting::find(nesting, job.parent)};
    nesting = &own;
    Execution execution{job.context, static_cast<std::uint16_t>(slot), 0xffff};
    while (job.task != nullptr) {
      try {
        job.task = own.is_cancelled(*run.scope) ? job.task->cancel(execution) : job.task->execute(execution);
      } catch (...) {
        if (ORDITO_ENTRY(*run.scope, cancel, bool (*)(void*))(job.context)) Failures::note(job.context);
      }
    }
    nesting = own.outer;
  }

  std::optional<Job> take(std::size_t floor, void* of_context) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = jobs_.size(); i-- > floor;) {
      const Job job = jobs_[i];
      if (job.task == nullptr || (of_context != nullptr && job.context != of_context)) continue;
      jobs_[i].task = nullptr;
      while (of_context == nullptr && jobs_.size() > floor && jobs_.back().task == nullptr) jobs_.pop_back();
      return job;
    }
    if (of_context == nullptr) jobs_.resize(floor);
    return std::nullopt;
  }

  /// A task may wait for one that lies behind it, as when a loop has an item for each thread and makes them meet. A
  /// thread without work then takes that one after all.
  void look_for_stall() {
    constexpr int kLongStall = 10;
    int at_work = run.at_work;
    while (at_work > 0 && !run.at_work.compare_exchange_weak(at_work, at_work + 1)) continue;
    if (at_work == 0) return;
    stalls_ = run.team != nullptr && run.team->watch() ? stalls_ + 1 : std::max(stalls_ - 1, 0);
    for (std::size_t i = 0; run.team != nullptr && static_cast<std::size_t>(number) < run.size && i < run.size; ++i) {
      Worker& other = *run.workers[i];
      if (stalls_ > kLongStall && other.has_jobs())
        run.team->give_up("its tasks wait for each other, so idle threads take them");
      const std::optional<Job> job =
          run.team->is_given_up() ? other.take(0, other.run.workers[0]->first_.context) : std::nullopt;
      if (!job) continue;
      worker = this;
      ++depth_;
      perform_all(*job);
      --depth_;
      worker = nullptr;
    }
    finish();
  }

  bool has_jobs() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(jobs_, [](const Job& job) { return job.task != nullptr; });
  }

  Gate gate_;
  Job first_{};
  int span_ = 1;  ///< It and the next threads are its to give away.
  int depth_ = 0;
  int stalls_ = 0;
  bool is_retired_ = false;
  SpinLock mutex_;
  std::vector<Job> jobs_;
};

[[gnu::constructor]] void forget_helpers_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    spare_runs = nullptr;
    spare_runs_lock.unlock();
  });
}

std::size_t setting(const Module& scope, int which) {
  return ORDITO_ENTRY(scope, active_value, std::size_t(*)(int))(which);
}

/// Gives as many as could be made.
std::size_t hire(Run& run, std::size_t size) {
  constexpr int kStackSize = 1;
  if (run.workers.empty()) run.workers.reserve(Team::kMostMembers);
  while (run.workers.size() < size) {
    auto* helper = new Worker(run, static_cast<int>(run.workers.size()));
    pthread_attr_t form;
    pthread_attr_init(&form);
    pthread_attr_setstacksize(&form, setting(*run.scope, kStackSize));
    const auto help = [](void* own) -> void* { return static_cast<Worker*>(own)->help(), nullptr; };
    const bool has_failed = helper->number > 0 && pthread_create(&helper->thread, &form, help, helper) != 0;
    pthread_attr_destroy(&form);
    if (has_failed) break;
    run.workers.push_back(helper);
  }
  return std::min(size, run.workers.size());
}

/// Threads of the library's own pool may be at work beside it, and their numbers must not be given out twice. It then
/// stays on its thread, as it does within a region of another kind.
void run_algorithm(const Module& scope, Region& region, Job job, std::string_view type) {
  constexpr int kMostThreads = 0;
  const auto is = [&](std::string_view name) { return type.substr(0, type.find('I')).ends_with(name); };
  const bool splits = is("start_reduce") || is("start_for") || is("start_deterministic_reduce");
  const Nesting in_pool{job.parent = ORDITO_ENTRY(scope, current_context, void* (*)())()};
  const bool is_beside_pool = !groups_in_pool.empty() || job.parent != nullptr;
  Run* taken = nullptr;
  if (const std::scoped_lock lock(spare_runs_lock); spare_runs != nullptr)
    taken = std::exchange(spare_runs, spare_runs->next_spare);
  Run& run = *(taken != nullptr ? taken : new Run);
  run.scope = &scope;
  run.table = table_of(*job.task);
  run.reduces = is("start_reduce");
  run.concurrency = ORDITO_ENTRY(scope, max_concurrency, int (*)(void*))(nullptr);
  const std::size_t most = std::min(
      {static_cast<std::size_t>(run.concurrency), setting(scope, kMostThreads), std::size_t{Team::kMostMembers}});
  run.size = hire(run, splits && !is_beside_pool && self == nullptr ? most : 1);
  run.team = run.size > 1 ? &Team::take(region) : nullptr;
  std::fegetenv(&run.environment);
  region.note_sharing();
  Worker& leader = *run.workers[0];
  const int slot = ORDITO_ENTRY(scope, execution_slot, std::uint16_t(*)(const void*))(nullptr);
  leader.slot = run.size == 1 && slot < run.concurrency ? slot : 0;
  leader.nesting = job.parent != nullptr ? &in_pool : nullptr;
  leader.lead(job);
  leader.nesting = nullptr;
  // A sort ends its look at the order so, whoever finds it wrong.
  if (run.team != nullptr && ORDITO_REAL_IN(scope, is_cancelled)(job.context) &&
      type.find("pretest") == std::string_view::npos)
    region.note("it has thrown or was cancelled, and timing decides how far its other threads came");
  if (run.team != nullptr) run.team->give_back();
  const std::scoped_lock lock(spare_runs_lock);
  run.next_spare = std::exchange(spare_runs, &run);
}

void wait_for_rest(const Module& scope, Waiter& waiter, void* context) {
  if (waiter.references != 0) ORDITO_ENTRY(scope, wait, void (*)(Waiter&, void*))(waiter, context);
  Failures::rethrow(context);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE_TBB(result, name, parameters)                                \
  ORDITO_DECLARE_AS(ORDITO_TBB_##name, result, replaced_##name, parameters); \
  extern "C" result replaced_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

REPLACE_TBB(void, execute_and_wait, (TbbTask & task, void* context, Waiter& waiter, void* waiters_context)) {
  const Module& scope = ORDITO_SCOPE(execute_and_wait);
  if (worker != nullptr) {
    worker->perform_all({&task, context, worker->context()});
    worker->perform_group(waiter, waiters_context);
    return wait_for_rest(scope, waiter, waiters_context);
  }
  const char* type = table_of(task)[-1] != nullptr ? typeid(task).name() : "";
  // The third of its virtual functions is the one that runs it.
  Region& region = Region::of(table_of(task)[2], Kind::tbb, type);
  // The library runs tasks under the settings that it found at its start, or that their context has.
  const auto rounding = [] { return __builtin_ia32_stmxcsr() >> 6; };
  static const unsigned kFirstRounding = rounding();
  const bool has_environment = static_cast<ContextHead*>(context)->has_environment || rounding() != kFirstRounding;
  if (has_environment && region.mode != Mode::free) region.note("it has floating-point settings of its own");
  if (region.mode == Mode::free || away != nullptr || has_environment || !InArena::note_run(true))
    return ORDITO_REAL_IN(scope, execute_and_wait)(task, context, waiter, waiters_context);
  run_algorithm(scope, region, {&task, context}, type);
  InArena::note_run(false);
  groups_in_pool.erase(waiters_context);
  wait_for_rest(scope, waiter, waiters_context);
}

REPLACE_TBB(void, wait, (Waiter & waiter, void* context)) {
  const Module& scope = ORDITO_SCOPE(wait);
  if (worker != nullptr) worker->perform_group(waiter, context);
  if (worker == nullptr && away != nullptr) {
    worker = away;
    worker->perform_group(waiter, context);
    worker = nullptr;
  }
  if (worker == nullptr) groups_in_pool.erase(context);
  ORDITO_REAL_IN(scope, wait)(waiter, context);
  Failures::rethrow(context);
}

REPLACE_TBB(void, spawn, (TbbTask & task, void* context)) {
  if (worker != nullptr) return worker->offer({&task, context}, false);
  const Module& scope = ORDITO_SCOPE(spawn);
  if (ORDITO_ENTRY(scope, current_context, void* (*)())() == nullptr && groups_in_pool.insert(context).second)
    note_file(scope, "the tasks of an outermost task_group or parallel_invoke run in any order");
  ORDITO_REAL_IN(scope, spawn)(task, context);
}

REPLACE_TBB(void, spawn_in_slot, (TbbTask & task, void* context, std::uint16_t slot)) {
  worker != nullptr ? worker->offer({&task, context}, true)
                    : ORDITO_REAL_IN(ORDITO_SCOPE(spawn_in_slot), spawn_in_slot)(task, context, slot);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define IN_POOL(name, parameters, ...)                                                             \
  REPLACE_TBB(void, name, parameters) {                                                            \
    const Module& scope = ORDITO_SCOPE(name);                                                      \
    if (static std::atomic<bool> is_named; !is_named && !is_named.exchange(true))                  \
      note_file(scope, "the tasks of a flow graph, and those that it enqueues, run in any order"); \
    ORDITO_REAL_IN(scope, name)(__VA_ARGS__);                                                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
IN_POOL(submit, (void* task, void* context, void* arena, std::uintptr_t flags), task, context, arena, flags)
IN_POOL(enqueue, (void* task, void* arena), task, arena)
IN_POOL(enqueue_in_group, (void* task, void* context, void* arena), task, context, arena)

REPLACE_TBB(bool, finalize, (void* handle, std::intptr_t mode)) {
  Run* run = nullptr;
  if (const std::scoped_lock lock(spare_runs_lock); mode != 0) run = std::exchange(spare_runs, nullptr);
  for (; run != nullptr; run = run->next_spare)
    std::for_each(run->workers.begin() + 1, run->workers.end(), [](Worker* each) { each->retire(); });
  return ORDITO_REAL_IN(ORDITO_SCOPE(finalize), finalize)(handle, mode);
}

REPLACE_TBB(std::uint16_t, execution_slot, (const Execution* execution)) {
  return worker != nullptr ? worker->slot : ORDITO_REAL_IN(ORDITO_SCOPE(execution_slot), execution_slot)(execution);
}

REPLACE_TBB(void*, current_context, ()) {
  return worker != nullptr ? worker->context() : ORDITO_REAL_IN(ORDITO_SCOPE(current_context), current_context)();
}

extern "C" bool replaced_is_cancelled(void* context) {
  const Nesting* own = worker != nullptr ? Nesting::find(worker->nesting, context) : nullptr;
  return own != nullptr ? own->is_cancelled(*worker->run.scope)
                        : ORDITO_REAL_IN(ORDITO_SCOPE(is_cancelled), is_cancelled)(context);
}

REPLACE_TBB(int, max_concurrency, (void* arena)) {
  return worker != nullptr && arena == nullptr ? worker->run.concurrency
                                               : ORDITO_REAL_IN(ORDITO_SCOPE(max_concurrency), max_concurrency)(arena);
}

// The library takes an Execution for the start of a larger structure of its own, so ours must not reach it.
REPLACE_TBB(void*, allocate_in_task, (void*& pool, std::size_t size, const Execution& execution)) {
  if (worker == nullptr) return ORDITO_REAL_IN(ORDITO_SCOPE(allocate_in_task), allocate_in_task)(pool, size, execution);
  void* memory = ORDITO_ENTRY(*worker->run.scope, allocate, void* (*)(void*&, std::size_t))(pool, size);
  worker->newest = {static_cast<char*>(memory), size};
  worker->has_begun = true;
  return memory;
}

REPLACE_TBB(void, deallocate_in_task, (void* pool, void* memory, std::size_t size, const Execution& execution)) {
  if (worker == nullptr)
    return ORDITO_REAL_IN(ORDITO_SCOPE(deallocate_in_task), deallocate_in_task)(pool, memory, size, execution);
  ORDITO_ENTRY(*worker->run.scope, deallocate, void (*)(void*, void*, std::size_t))(pool, memory, size);
}

/// Within it, threads are numbered by the other arena, so its algorithms are the library's to run.
REPLACE_TBB(void, execute_in_arena, (void* arena, void* function)) {
  const Module& scope = ORDITO_SCOPE(execute_in_arena);
  if (worker != nullptr)
    note_file(scope, "it enters another arena within an algorithm, where its tasks run in any order");
  const auto come_back = [before = away](Worker* own) {
    worker = own;
    away = before;
  };
  const std::unique_ptr<Worker, decltype(come_back)> own(std::exchange(worker, nullptr), come_back);
  if (own) away = own.get();
  const InArena inside(scope, arena);
  ORDITO_REAL_IN(scope, execute_in_arena)(arena, function);
}

}  // namespace ordito::turns
