// The threads of one call of a parallel region, and the order in which they meet.
//
// They run side by side until each has stopped: at a lock or an atomic, at a barrier, asleep, or at its end. In a
// round, those at a lock or an atomic then take a turn, one at a time and by number, while the others stand still. Then
// all go on. No clock enters into that, unless a thread waits where no hook sees it.
#pragma once

#include "turns/probe.hpp"
#include "turns/regions.hpp"

namespace ordito::turns {

class Team;

enum class State : std::uint8_t {
  absent,
  running,
  excused,  ///< It runs, but waits for another, so the round does not wait for it.
  wants_turn,
  queued,  ///< For a turn in this round.
  has_turn,
  served,
  at_barrier,
  asleep,
};

/// A thread's place in a team. Only that thread calls its functions.
class Member {
 public:
  void take_turn();
  /// Unless it holds a lock, whose section is all one turn.
  void end_turn();
  /// It cannot go on until another has, and gets a turn in the next round.
  void give_way();
  /// False if the team has been given up, and the barrier is the runtime's to make.
  [[nodiscard]] bool meet();
  /// After `Team::will_sleep`, until `Team::wake`. It then has a turn, unless the time by that clock has come first.
  [[nodiscard]] bool sleep(clockid_t clock = CLOCK_MONOTONIC, Nanoseconds until = kForever);
  void note_yield();
  /// Before a swap that has used up `free_swaps`.
  void begin_swap();
  /// After an atomic instruction.
  void end_atomic(bool is_swap, bool has_failed);

  /// Tries in its turns, so that no timing decides which try is the first to succeed.
  template <class Try>
  void take_turn_when(const Try& succeeds) {
    for (take_turn(); !succeeds();) give_way();
  }
  void note_lock() { ++locks_; }
  void note_unlock();
  [[nodiscard]] bool holds_locks() const { return locks_ > 0; }

  Team* team = nullptr;
  int number = 0;

 private:
  friend Team;

  void stop(State state);
  void wait(bool spins, bool watches);

  int locks_ = 0;
  int swaps_ = 0;  ///< That have succeeded since it last waited for the others.
  int failures_ = 0;
  bool keeps_turn_ = false;
  bool has_met_ = false;
  bool is_woken_ = false;
  Probe probe_;
  Gate gate_;
};

/// The calling thread's. Null outside a team, and while it is in the scheduler.
extern ORDITO_THREAD_LOCAL Member* self;
/// Each compare-and-swap takes 1 from it, and needs a turn if that leaves 0. So none does once it is 0.
extern ORDITO_THREAD_LOCAL std::uint64_t free_swaps;

class Team {
 public:
  static constexpr int kMostMembers = 1024;

  /// Teams are used again, and never destroyed.
  [[nodiscard]] static Team& take(Region& region);
  void give_back();

  /// The calling thread becomes a member of a team whose `size` threads all start together.
  void enter(int number, int size);
  /// By a member, or before there is any: that one counts from now on, and its thread is to `begin`.
  void add(int number);
  void begin(int number);
  void leave();

  void will_sleep(Member& member);
  void wake(Member& member);

  /// From now on its threads run as they would without us.
  void give_up(const char* why);
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }
  /// Lets the others go on if all that run are found to wait. Says whether that leaves none to go on.
  bool watch();

  /// Whether threads that wait had better keep their CPUs.
  [[nodiscard]] bool spins() const;

  Region* region = nullptr;
  /// Its first thread made the others. It goes last, so that they are waiting by the time that it signals.
  bool first_goes_last = false;

 private:
  friend Member;

  Team();

  void set(int number, State state);
  void go(int number, State state);
  void advance();
  [[nodiscard]] bool grant_next();
  void excuse(std::uint64_t epoch, bool sleeps);
  template <class Visit>
  void for_each_in(State state, const Visit& visit);

  std::array<Member, kMostMembers> members_;
  alignas(64) SpinLock lock_;
  int size_ = 0;
  int busy_ = 0;  ///< Those that run or have the turn.
  bool is_in_round_ = false;
  std::atomic<std::uint64_t> epoch_ = 1;  ///< It moves on whenever a state changes.
  std::array<std::atomic<State>, kMostMembers> states_{};
  alignas(64) std::atomic<bool> is_given_up_ = false;
  std::atomic<bool> has_suspects_ = false;
  std::atomic<int> threads_ = 0;
  std::uint64_t challenge_ = 0;
  SpinLock watching_;
  Team* next_spare_ = nullptr;
};

}  // namespace ordito::turns
