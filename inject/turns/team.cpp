#include "turns/team.hpp"

#include <pthread.h>
#include <sched.h>

#include <mutex>
#include <utility>

namespace ordito::turns {

ORDITO_THREAD_LOCAL Member* self = nullptr;
ORDITO_THREAD_LOCAL std::uint64_t free_swaps = 0;

namespace {

SpinLock spare_lock;
Team* spare = nullptr;
std::atomic<int> threads_in_teams = 0;

int real_cpus() {
  static const int kCount = [] {
    cpu_set_t set{};
    // The thread's own may have been bound to one.
    system_call(SYS_sched_getaffinity, system_call(SYS_getppid), sizeof set, &set);
    return CPU_COUNT(&set);
  }();
  return kCount;
}

/// A signal's handler, or a hook that the scheduler itself reaches, must not stop the thread again.
class InScheduler {
 public:
  InScheduler() : member_(std::exchange(self, nullptr)), swaps_(std::exchange(free_swaps, 0)) {}
  ~InScheduler() {
    self = member_;
    free_swaps = swaps_;
  }
  InScheduler(const InScheduler&) = delete;
  InScheduler& operator=(const InScheduler&) = delete;

 private:
  Member* member_;
  std::uint64_t swaps_;
};

[[gnu::constructor]] void forget_teams_in_children() {
  static_cast<void>(real_cpus());
  pthread_atfork(nullptr, nullptr, [] {
    free_swaps = 0;
    self = nullptr;
    spare = nullptr;
    spare_lock.unlock();
    threads_in_teams = 0;
    Probe::forget_after_fork();
  });
}

}  // namespace

void Member::wait(bool spins, bool watches) {
  for (;; spins = false) {
    const Nanoseconds period = !watches ? kForever : team->has_suspects_ ? 50'000 : 2 * kMillisecond;
    if (gate_.pass(spins && !team->has_suspects_, period)) return;
    if (watches) team->watch();
  }
}

void Member::stop(State state) {
  keeps_turn_ = false;
  free_swaps = 1;
  const InScheduler inside;
  if (const std::scoped_lock lock(team->lock_); team->is_given_up_) {
    return;
  } else {
    probe_.suspicion.store(Probe::Finding::works, std::memory_order_relaxed);
    team->set(number, state);
    team->advance();
  }
  wait(team->spins(), state != State::at_barrier);
}

void Member::take_turn() {
  if (team->states_[number].load(std::memory_order_relaxed) == State::has_turn) return;
  team->region->note_sharing();
  stop(State::wants_turn);
}

void Member::end_turn() {
  if (locks_ == 0 && !keeps_turn_ && team->region->mode != Mode::alone &&
      team->states_[number].load(std::memory_order_relaxed) == State::has_turn)
    stop(State::served);
}

void Member::give_way() { team->is_given_up() ? yield() : stop(State::wants_turn); }

void Member::note_unlock() {
  if (locks_ > 0) --locks_;
  end_turn();
}

bool Member::meet() {
  swaps_ = 0;
  has_met_ = false;
  stop(State::at_barrier);
  return has_met_;
}

void Member::begin_swap() {
  free_swaps = 1;
  keeps_turn_ ? give_way() : take_turn();
}

/// A thread that swaps again and again, as in a scatter of floats, keeps its turn: a round for each would take far
/// longer than one core does. A swap that fails is tried again at once, unless it keeps failing, as on a lock.
void Member::end_atomic(bool is_swap, bool has_failed) {
  constexpr int kFewSwaps = 8;         // More than the reductions of one loop make.
  constexpr int kMostSwaps = 1 << 20;  // It may be polling under a lock.
  constexpr int kFewFailures = 2;
  if (is_swap && has_failed) {
    if (++failures_ < kFewFailures) return;
    failures_ = 0;
    return give_way();
  }
  if (is_swap) failures_ = 0;
  if (is_swap && ++swaps_ > kFewSwaps) {
    keeps_turn_ = true;
    free_swaps = kMostSwaps;
  }
  // An exchange or a count may be a try at a lock.
  constexpr int kLongestTurn = 1024;
  if (!is_swap && (keeps_turn_ || team->region->mode == Mode::alone) && ++failures_ > kLongestTurn) {
    failures_ = 0;
    return give_way();
  }
  end_turn();
}

bool Member::sleep(clockid_t clock, Nanoseconds until) {
  swaps_ = 0;
  keeps_turn_ = false;
  free_swaps = 1;
  const InScheduler inside;
  std::unique_lock lock(team->lock_);
  if (is_woken_ && team->is_given_up_) return true;
  team->set(number, is_woken_ ? State::wants_turn : State::asleep);
  team->advance();
  while (team->states_[number] == State::asleep) {
    const Nanoseconds left = until == kForever ? kForever : until - time_by(clock);
    if (left <= 0) {
      team->is_given_up_ ? team->go(number, State::running) : team->set(number, State::wants_turn);
      team->advance();
      break;
    }
    lock.unlock();
    // Once it is woken it may have to watch.
    if (gate_.pass(team->spins(), std::min(left, 10 * kMillisecond))) return true;
    lock.lock();
  }
  const bool is_woken = is_woken_;
  lock.unlock();
  wait(false, true);
  return is_woken;
}

void Member::note_yield() {
  if (team->region->mode == Mode::alone || keeps_turn_) return give_way();
  const InScheduler inside;
  probe_.note_wait();
  if (probe_.has_waited()) team->watch();
}

Team::Team() {
  for (int number = 0; number < kMostMembers; ++number) {
    members_[number].team = this;
    members_[number].number = number;
  }
}

Team& Team::take(Region& region) {
  Team* team = nullptr;
  if (const std::scoped_lock lock(spare_lock); spare != nullptr) team = std::exchange(spare, spare->next_spare_);
  if (team == nullptr) team = new Team;
  team->region = &region;
  return *team;
}

void Team::give_back() {
  if (const std::scoped_lock lock(lock_); true) {
    for (int number = 0; number < size_; ++number) states_[number].store(State::absent, std::memory_order_relaxed);
    size_ = busy_ = 0;
    is_in_round_ = first_goes_last = false;
    is_given_up_.store(false, std::memory_order_relaxed);
    has_suspects_.store(false, std::memory_order_relaxed);
    threads_in_teams -= threads_.exchange(0);
  }
  const std::scoped_lock lock(spare_lock);
  next_spare_ = std::exchange(spare, this);
}

bool Team::spins() const {
  return threads_in_teams.load(std::memory_order_relaxed) <= real_cpus() + (first_goes_last ? 1 : 0);
}

void Team::set(int number, State state) {
  const auto is_busy = [](State each) { return each == State::running || each == State::has_turn ? 1 : 0; };
  busy_ += is_busy(state) - is_busy(states_[number].load(std::memory_order_relaxed));
  states_[number].store(state, std::memory_order_relaxed);
  epoch_.store(epoch_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void Team::go(int number, State state) {
  set(number, state);
  members_[number].gate_.open();
}

template <class Visit>
void Team::for_each_in(State state, const Visit& visit) {
  for (int number = 0; number < size_; ++number) {
    if (states_[number].load(std::memory_order_relaxed) == state) visit(number);
  }
}

bool Team::grant_next() {
  for (int place = 0; place < size_; ++place) {
    const int number = first_goes_last ? (place + 1) % size_ : place;
    if (states_[number].load(std::memory_order_relaxed) != State::queued) continue;
    go(number, State::has_turn);
    return true;
  }
  return false;
}

void Team::advance() {
  if (busy_ > 0 || is_given_up_) return;
  if (is_in_round_) {
    if (grant_next()) return;
    is_in_round_ = false;
    for_each_in(State::served, [&](int number) { go(number, State::running); });
    for_each_in(State::excused, [&](int number) { set(number, State::running); });
    if (busy_ > 0) return;
  }
  int awaited = 0;
  for (const State state : {State::wants_turn, State::excused, State::asleep})
    for_each_in(state, [&](int) { ++awaited; });
  if (awaited == 0) {
    for_each_in(State::at_barrier, [&](int number) {
      members_[number].has_met_ = true;
      region->mode == Mode::alone ? set(number, State::wants_turn) : go(number, State::running);
    });
  }
  for_each_in(State::wants_turn, [&](int number) { set(number, State::queued); });
  is_in_round_ = grant_next();
}

void Team::enter(int number, int size) {
  if (const std::scoped_lock lock(lock_); size_ == 0) {
    for (size_ = 0; size_ < size; ++size_) set(size_, State::running);
    threads_ = size;
    threads_in_teams += size;
  }
  members_[number].gate_.open();
  begin(number);
  if (region->mode == Mode::alone) self->stop(State::wants_turn);
}

void Team::add(int number) {
  const InScheduler inside;
  const std::scoped_lock lock(lock_);
  if (number >= size_) {
    threads_ += number + 1 - size_;
    threads_in_teams += number + 1 - std::exchange(size_, number + 1);
  }
  if (is_given_up_ || (!is_in_round_ && region->mode != Mode::alone)) return go(number, State::running);
  set(number, region->mode == Mode::alone ? State::wants_turn : State::served);
  advance();
}

void Team::begin(int number) {
  Member& member = members_[number];
  member.locks_ = member.swaps_ = member.failures_ = 0;
  member.keeps_turn_ = false;
  member.wait(spins(), true);
  member.probe_.attach(epoch_);
  self = &member;
  free_swaps = 1;
}

void Team::leave() {
  Member& member = *self;
  free_swaps = 0;
  self = nullptr;
  Probe::detach();
  member.probe_.reset();
  const std::scoped_lock lock(lock_);
  set(member.number, State::absent);
  advance();
}

void Team::will_sleep(Member& member) {
  const InScheduler inside;
  const std::scoped_lock lock(lock_);
  member.is_woken_ = false;
}

void Team::wake(Member& member) {
  const InScheduler inside;
  const std::scoped_lock lock(lock_);
  member.is_woken_ = true;
  if (states_[member.number] != State::asleep) return;
  is_given_up_ ? go(member.number, State::running) : set(member.number, State::wants_turn);
  advance();
}

void Team::give_up(const char* why) {
  const InScheduler inside;
  region->note(why);
  const std::scoped_lock lock(lock_);
  is_given_up_ = true;
  for (const State state : {State::wants_turn, State::queued, State::served, State::at_barrier})
    for_each_in(state, [&](int number) { go(number, State::running); });
}

/// One that was found waiting may have been let go by another since. So all must be found so a second time.
void Team::excuse(std::uint64_t epoch, bool sleeps) {
  bool is_awaited = false;
  if (const std::scoped_lock lock(lock_); epoch == epoch_) {
    if (challenge_ != epoch && busy_ > 1) {
      challenge_ = ++epoch_;
      return;
    }
    for (const State state : {State::wants_turn, State::queued, State::served})
      for_each_in(state, [&](int) { is_awaited = true; });
    if (!is_awaited) return;
    for (const State state : {State::running, State::has_turn})
      for_each_in(state, [&](int number) { set(number, State::excused); });
    has_suspects_ = true;
    advance();
  }
  if (is_awaited && sleeps) region->note("a thread slept outside a known lock while others waited, so they went on");
}

bool Team::watch() {
  using Finding = Probe::Finding;
  const std::unique_lock only(watching_, std::try_to_lock);
  if (!only || is_given_up_) return false;
  const std::uint64_t epoch = epoch_;
  bool all_wait = true;
  bool sleeps = false;
  bool has_suspects = false;
  int looked = 0;
  for (int number = 0; number < threads_; ++number) {
    if (states_[number] != State::running && states_[number] != State::has_turn) continue;
    Probe& probe = members_[number].probe_;
    const Finding finding = probe.look();
    if (finding == Finding::takes_too_long)
      give_up("a thread went on for 20 s while others waited, so they take no more turns");
    if (finding != Finding::works) probe.suspicion = finding;
    has_suspects = has_suspects || probe.suspicion != Finding::works;
    all_wait = all_wait && finding != Finding::works;
    sleeps = sleeps || finding == Finding::sleeps;
    ++looked;
  }
  if (has_suspects_ != has_suspects) has_suspects_ = has_suspects;
  if (all_wait && looked > 0) excuse(epoch, sleeps);
  return all_wait && looked > 0 && epoch == epoch_;
}

}  // namespace ordito::turns
