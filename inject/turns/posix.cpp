// POSIX threads. A mutex takes turns where a module with a region locks it, and not within others, such as a BLAS.
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <mutex>
#include <set>
#include <typeinfo>
#include <utility>
#include <vector>

#include "interpose/replace.hpp"
#include "turns/team.hpp"

namespace ordito::turns {

ORDITO_DECLARE_AS("pthread_mutex_trylock", int, replaced_pthread_mutex_trylock, (pthread_mutex_t*));
ORDITO_DECLARE_AS("pthread_mutex_unlock", int, replaced_pthread_mutex_unlock, (pthread_mutex_t*));

namespace {

ORDITO_THREAD_LOCAL std::array<const volatile void*, 32> held{};
ORDITO_THREAD_LOCAL std::size_t held_count = 0;

bool is_in_turns(const void* caller) {
  if (self == nullptr || held_count == held.size()) return false;
  const Module* module = Module::known(caller);
  return module != nullptr && module->takes_turns;
}

#define IS_IN_TURNS is_in_turns(__builtin_return_address(0))

int try_to_lock(pthread_mutex_t* mutex) { return ORIGINAL(pthread_mutex_trylock)(mutex); }

int note_if_locked(int error, const volatile void* lock) {
  if (error != 0 && error != EOWNERDEAD) return error;
  held[held_count++] = lock;
  self->note_lock();
  return error;
}

template <class Lock>
int lock_in_turn(int (*attempt)(Lock*), Lock* lock) {
  int error = 0;
  self->take_turn_when([&] { return (error = attempt(lock)) != EBUSY; });
  return note_if_locked(error, lock);
}

template <class Lock>
int try_in_turn(int (*attempt)(Lock*), Lock* lock) {
  self->take_turn();
  const int error = note_if_locked(attempt(lock), lock);
  if (error == EBUSY) self->give_way();
  self->end_turn();
  return error;
}

int note_unlocked(int error, const volatile void* lock) {
  for (std::size_t i = held_count; i-- > 0;) {
    if (held[i] != lock) continue;
    std::copy(held.begin() + i + 1, held.begin() + held_count, held.begin() + i);
    --held_count;
    if (self != nullptr) self->note_unlock();
    break;
  }
  return error;
}

/// Members that wait for a signal or for a thread's end, the longest first. Any thread may wake them.
class Sleepers {
 public:
  /// A wait never ends without cause, though POSIX allows it: real pools wait with no predicate.
  static bool sleep(const void* on, pthread_mutex_t* mutex, clockid_t clock = CLOCK_MONOTONIC,
                    Nanoseconds until = kForever) {
    Member& member = *self;
    member.team->will_sleep(member);
    if (const std::scoped_lock lock(mutex_); true) {
      all().push_back({on, &member});
      ++count_;
    }
    if (mutex != nullptr) ORIGINAL(pthread_mutex_unlock)(mutex);
    if (member.sleep(clock, until)) return true;
    const std::scoped_lock lock(mutex_);
    const std::size_t unwoken = std::erase_if(all(), [&](const Sleeper& each) { return each.member == &member; });
    count_ -= unwoken;
    return unwoken == 0;
  }

  static bool wake(const void* on, bool takes_all) {
    if (count_ == 0) return false;
    const std::scoped_lock lock(mutex_);
    std::size_t woken = 0;
    std::erase_if(all(), [&](const Sleeper& each) {
      if (each.on != on || (woken > 0 && !takes_all)) return false;
      each.member->team->wake(*each.member);
      return ++woken > 0;
    });
    count_ -= woken;
    return woken > 0;
  }

  static void forget() {
    mutex_.unlock();
    if (count_.exchange(0) != 0) all().clear();
  }

 private:
  struct Sleeper {
    const void* on;
    Member* member;
  };

  static std::vector<Sleeper>& all() {
    static auto* const kAll = new std::vector<Sleeper>;
    return *kAll;
  }

  static inline SpinLock mutex_;
  static inline std::atomic<std::size_t> count_ = 0;
};

/// Another process may signal one that is shared, which the C library marks in this bit.
bool is_ours(const pthread_cond_t* condition, const pthread_mutex_t* mutex) {
  return self != nullptr && !self->team->is_given_up() && held_count > 0 && held[held_count - 1] == mutex &&
         (condition->__data.__wrefs & 1) == 0;
}

int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, Nanoseconds until) {
  const bool is_woken = Sleepers::sleep(condition, mutex, clock, until);
  if (!is_woken) self->team->region->note("a wait has timed out");
  self->take_turn_when([&] { return try_to_lock(mutex) != EBUSY; });
  return is_woken ? 0 : ETIMEDOUT;
}

template <class Real>
int send_signal(pthread_cond_t* condition, bool to_all, const Real& real) {
  const bool takes_turn = self != nullptr && self->team->first_goes_last;
  if (takes_turn) self->take_turn();
  const int error = Sleepers::wake(condition, to_all) && !to_all ? 0 : real(condition);
  if (takes_turn) self->end_turn();
  return error;
}

/// A thread and those that it has started, until it has joined them all.
struct Crew {
  struct Hand {
    Crew* crew = nullptr;  ///< Null if the place is free.
    void* (*routine)(void*) = nullptr;
    void* argument = nullptr;
    pthread_t thread{};
    std::atomic<bool> has_ended = false;
  };

  Team& team;
  std::array<Hand, Team::kMostMembers> hands{};
  std::atomic<int> unjoined = 0;
};

ORDITO_THREAD_LOCAL Crew* crew = nullptr;

[[gnu::constructor]] void forget_crews_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    crew = nullptr;
    held_count = 0;
    Sleepers::forget();
  });
}

void* run_hand(void* argument) {
  // Also if it ends by pthread_exit.
  const auto end = [](Crew::Hand* hand) {
    Team& team = crew->team;
    self->take_turn();
    hand->has_ended = true;
    Sleepers::wake(hand, true);
    crew = nullptr;
    team.leave();
  };
  const std::unique_ptr<Crew::Hand, decltype(end)> hand(static_cast<Crew::Hand*>(argument));
  crew = hand->crew;
  crew->team.begin(static_cast<int>(hand.get() - crew->hands.data()));
  return hand->routine(hand->argument);
}

void leave_crew_if_alone() {
  if (crew->unjoined > 0 || self->number != 0) return self->end_turn();
  crew->team.leave();
  crew->team.give_back();
  delete std::exchange(crew, nullptr);
}

bool is_runtime(std::string_view name) {
  return std::ranges::any_of(std::array{"libgomp", "libomp", "libiomp", "libtbb", "libordito"},
                             [&](const char* start) { return name.starts_with(start); });
}

void name_if_hidden_runtime(const Module& module) {
  static SpinLock mutex;
  static auto* const kSeen = new std::set<std::string>;
  if (const std::scoped_lock lock(mutex); !kSeen->insert(module.path).second) return;
  if (module.name().starts_with("libtbb") && module.name().ends_with(".so.2"))
    note_file(module, "it is a TBB from before 2021, whose tasks run in any order");
  if (!is_runtime(module.name()) &&
      std::ranges::any_of(std::array{"TBB Warning: ", "GOMP_SPINCOUNT", "KMP_FORKJOIN_BARRIER"},
                          [&](const char* text) { return module.has_text(text); }))
    note_file(module, "it has its runtime of TBB or OpenMP linked statically, so its regions take no turns");
}

/// Null for the threads of a runtime. std::thread starts all its own by one function, and gives that an object whose
/// third virtual function runs them.
Region* region_of_thread(void* (*routine)(void*), void* argument) {
  const std::unique_ptr<Module> module = Module::glimpse(reinterpret_cast<void*>(routine));
  if (module) name_if_hidden_runtime(*module);
  if (!module || is_runtime(module->name()) || !are_threads_asked_for()) return nullptr;
  if (!module->name().starts_with("libstdc++")) return &Region::of(reinterpret_cast<void*>(routine), Kind::threads);
  const void* const* table = *static_cast<const void* const**>(argument);
  return &Region::of(table[2], Kind::threads,
                     table[-1] != nullptr ? static_cast<const std::type_info*>(table[-1])->name() : nullptr);
}

}  // namespace

REPLACE(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t* form, void* (*routine)(void*), void* argument)) {
  Region* region = region_of_thread(routine, argument);
  if (region == nullptr || region->mode == Mode::free || (self != nullptr && crew == nullptr))
    return ORIGINAL(pthread_create)(thread, form, routine, argument);
  if (crew == nullptr) {
    crew = new Crew{Team::take(*region)};
    crew->team.first_goes_last = true;
    crew->team.add(0);
    crew->team.begin(0);
  }
  self->take_turn();
  auto* const hand = std::ranges::find(crew->hands.begin() + 1, crew->hands.end(), nullptr, &Crew::Hand::crew);
  int error = 0;
  if (hand == crew->hands.end()) {
    region->note("it has over 1,024 threads");
    error = ORIGINAL(pthread_create)(thread, form, routine, argument);
  } else {
    hand->routine = routine;
    hand->argument = argument;
    hand->has_ended = false;
    hand->crew = crew;
    error = ORIGINAL(pthread_create)(thread, form, run_hand, hand);
    hand->crew = error == 0 ? crew : nullptr;
    hand->thread = *thread;
    if (error == 0) ++crew->unjoined;
    if (error == 0) crew->team.add(static_cast<int>(hand - crew->hands.begin()));
  }
  // It keeps its turn, so that the threads of a pool all start in one round.
  if (crew->unjoined == 0) leave_crew_if_alone();
  return error;
}

REPLACE(int, pthread_join, (pthread_t thread, void** result)) {
  if (crew == nullptr || self == nullptr) return ORIGINAL(pthread_join)(thread, result);
  self->take_turn();
  auto* const hand = std::ranges::find_if(
      crew->hands, [&](const Crew::Hand& each) { return each.crew != nullptr && each.thread == thread; });
  if (hand == crew->hands.end()) {
    self->end_turn();
    return ORIGINAL(pthread_join)(thread, result);
  }
  if (!hand->has_ended && !crew->team.is_given_up()) static_cast<void>(Sleepers::sleep(hand, nullptr));
  const int error = ORIGINAL(pthread_join)(thread, result);
  hand->crew = nullptr;
  --crew->unjoined;
  leave_crew_if_alone();
  return error;
}

/// One that checks for errors must say so if its owner locks it again.
REPLACE(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (!IS_IN_TURNS ||
      ((mutex->__data.__kind & 3) == PTHREAD_MUTEX_ERRORCHECK && mutex->__data.__owner == system_call(SYS_gettid)))
    return ORIGINAL(pthread_mutex_lock)(mutex);
  return lock_in_turn(try_to_lock, mutex);
}

extern "C" int replaced_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  return IS_IN_TURNS ? try_in_turn(try_to_lock, mutex) : try_to_lock(mutex);
}

extern "C" int replaced_pthread_mutex_unlock(pthread_mutex_t* mutex) {
  return note_unlocked(ORIGINAL(pthread_mutex_unlock)(mutex), mutex);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOCK(Lock, take, attempt)                                                        \
  REPLACE(int, attempt, (Lock * lock)) {                                                 \
    return IS_IN_TURNS ? try_in_turn(ORIGINAL(attempt), lock) : ORIGINAL(attempt)(lock); \
  }                                                                                      \
  REPLACE(int, take, (Lock * lock)) {                                                    \
    return IS_IN_TURNS ? lock_in_turn(ORIGINAL(attempt), lock) : ORIGINAL(take)(lock);   \
  }
#define UNLOCK(Lock, name) \
  REPLACE(int, name, (Lock * lock)) { return note_unlocked(ORIGINAL(name)(lock), lock); }
// NOLINTEND(bugprone-macro-parentheses)

LOCK(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock)
LOCK(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock)
LOCK(pthread_spinlock_t, pthread_spin_lock, pthread_spin_trylock)
UNLOCK(pthread_rwlock_t, pthread_rwlock_unlock)
UNLOCK(pthread_spinlock_t, pthread_spin_unlock)

#define OF_CONDITIONS(name) ORIGINAL_OF_VERSION(name, "GLIBC_2.3.2")

REPLACE(int, pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t* mutex)) {
  return is_ours(condition, mutex) ? wait_for_signal(condition, mutex, CLOCK_MONOTONIC, kForever)
                                   : OF_CONDITIONS(pthread_cond_wait)(condition, mutex);
}

/// The C library marks one whose clock is the monotonic in this bit.
REPLACE(int, pthread_cond_timedwait, (pthread_cond_t * condition, pthread_mutex_t* mutex, const timespec* until)) {
  if (!is_ours(condition, mutex)) return OF_CONDITIONS(pthread_cond_timedwait)(condition, mutex, until);
  return wait_for_signal(condition, mutex, (condition->__data.__wrefs & 2) != 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME,
                         nanoseconds_of(*until));
}

REPLACE(int, pthread_cond_clockwait,
        (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until)) {
  return is_ours(condition, mutex) ? wait_for_signal(condition, mutex, clock, nanoseconds_of(*until))
                                   : ORIGINAL(pthread_cond_clockwait)(condition, mutex, clock, until);
}

REPLACE(int, pthread_cond_signal, (pthread_cond_t * condition)) {
  return send_signal(condition, false, OF_CONDITIONS(pthread_cond_signal));
}

REPLACE(int, pthread_cond_broadcast, (pthread_cond_t * condition)) {
  return send_signal(condition, true, OF_CONDITIONS(pthread_cond_broadcast));
}

REPLACE(int, sched_yield, ()) {
  if (self != nullptr) self->note_yield();
  yield();
  return 0;
}

// The C library's generators have one state for all threads.
#define GENERATOR(result, name)                     \
  REPLACE(result, name, ()) {                       \
    if (--free_swaps != 0) return ORIGINAL(name)(); \
    self->begin_swap();                             \
    const result value = ORIGINAL(name)();          \
    self->end_atomic(true, false);                  \
    return value;                                   \
  }
GENERATOR(int, rand)
GENERATOR(long, random)
GENERATOR(long, lrand48)
GENERATOR(long, mrand48)
GENERATOR(double, drand48)

}  // namespace ordito::turns
