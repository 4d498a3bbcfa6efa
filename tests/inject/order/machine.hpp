// A GPU's threads as fibers, which run in a seeded order, with the operations that the scheduler of rounds needs.
#pragma once

#include <ucontext.h>

#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "order/meetings.hpp"

namespace ordito::order::simulated {

class Grid {
 public:
  enum Collective : u32 { kSync, kBallot, kMatch, kShuffle, kBarrierSite };

  Grid(u32 blocks, u32 threads, u64 seed)
      : blocks_(blocks),
        warps_(size_t{blocks} * ((threads + 31) / 32)),
        fibers_(size_t{blocks} * threads),
        threads_(threads),
        random_(seed),
        reach_(seed % 3 == 0   ? ~0U
               : seed % 3 == 1 ? 40
                               : 3) {
    for (u32 k = 0; k < fibers_.size(); ++k) {
      Fiber& fiber = fibers_[k];
      fiber.block = k / threads;
      fiber.thread = k % threads;
      fiber.warp = &warps_[fiber.block * ((threads + 31) / 32) + fiber.thread / 32];
      fiber.warp->lanes[fiber.thread % 32] = &fiber;
      fiber.warp->present |= 1U << fiber.thread % 32;
    }
    for (Resident& block : blocks_) std::memset(&block.shared, 0xa5, sizeof block.shared);
  }

  /// Runs `body` in each thread. Gives what went wrong, if anything did.
  std::string run(std::function<void()> body) {
    const auto stacks = std::make_unique_for_overwrite<char[]>(fibers_.size() * kStack);
    stacks_ = stacks.get();
    body_ = std::move(body);
    current = this;
    const bool is_backwards = below(2) == 0;
    for (size_t k = 0; k < fibers_.size(); ++k) wake(fibers_[is_backwards ? fibers_.size() - 1 - k : k]);
    getcontext(&start_);
    switch_from(host_);
    current = nullptr;
    return fault_;
  }

  /// Ends the run, from one of its threads.
  [[noreturn]] void fail(const char* fault) {
    fault_ = fault;
    jump(host_);
  }

  static inline Grid* current = nullptr;

  [[nodiscard]] u32 thread() const { return self_->thread; }
  [[nodiscard]] u32 threads() const { return threads_; }
  [[nodiscard]] u32 block() const { return self_->block; }
  [[nodiscard]] u32 blocks() const { return static_cast<u32>(blocks_.size()); }
  Block& shared() { return blocks_[block()].shared; }

  /// Lets others run.
  void yield() {
    ready_.push_back(self_);
    switch_from(self_->place);
  }

  /// Waits for the lanes of `mask` to come with the same mask and kind.
  u64 collective(Collective kind, u32 mask, u64 value = 0, u32 source = 0) {
    Warp& warp = *self_->warp;
    if ((mask >> thread() % 32 & 1) == 0) fail("a lane is not in its own mask");
    if ((mask & ~warp.present) != 0) fail("a mask names a lane that is not there");
    if (kind == kShuffle && (source > 31 || (mask >> source & 1) == 0)) fail("a shuffle reads outside its mask");
    self_->value = value;
    self_->source = source;
    if (completes(warp.waiting, kind, mask)) {
      u32 votes = 0;
      if (kind == kBallot) each(mask, [&](Fiber& lane) { votes |= (lane.value != 0 ? 1U : 0) << lane.thread % 32; });
      each(mask, [&](Fiber& lane) {
        lane.result = kind == kShuffle ? warp.lanes[lane.source]->value : votes;
        if (kind == kMatch)
          each(mask, [&](Fiber& other) { lane.result |= (other.value == lane.value ? 1U : 0) << other.thread % 32; });
        wake(lane);
      });
    }
    return wait();
  }

  /// Whether the lanes of `mask` happen to be here together. They all hear the same.
  bool are_together(Collective site, u32 mask) {
    if (below(128) == 0) return false;
    self_->result = 0;
    if (completes(self_->warp->gathered, site, mask)) {
      each(mask, [&](Fiber& lane) {
        lane.result = 1;
        wake(lane);
      });
    }
    return wait() != 0;
  }

  /// The block's barrier, which waits even for threads that have exited.
  u32 count(bool holds) {
    Resident& own = blocks_[block()];
    own.sum += holds ? 1 : 0;
    self_->watched = nullptr;
    if (++own.arrived == threads_) {
      const u32 first = below(threads_);
      for (u32 k = 0; k < threads_; ++k) {
        Fiber& fiber = fibers_[block() * threads_ + (first + k) % threads_];
        fiber.result = own.sum;
        wake(fiber);
      }
      own.arrived = own.sum = 0;
    }
    return static_cast<u32>(wait());
  }

  /// A thread that would read the same again sleeps until `changed`, so that a wait in vain shows as a deadlock.
  template <class T>
  T watch(const T* word) {
    yield();
    if (self_->watched == word && self_->seen == *word) {
      watchers_.push_back(self_);
      wait();
    }
    self_->watched = word;
    self_->seen = *word;
    return *word;
  }

  void changed(const void* word) {
    std::erase_if(watchers_, [&](Fiber* fiber) {
      if (fiber->watched == word) wake(*fiber);
      return fiber->watched == word;
    });
  }

 private:
  static constexpr size_t kStack = 32768 + 320;  ///< No power of two, or all would share a few lines of the cache.
  static constexpr u64 kMostSteps = 50'000'000;

  using Place = std::array<void*, 5>;
  struct Warp;
  struct Fiber {
    Place place;
    Warp* warp;
    u32 block, thread, source;
    bool has_started;
    u64 site, value, result, seen;
    const void* watched;
  };
  struct Warp {
    std::array<Fiber*, 32> lanes;
    u32 present, waiting, gathered, running;
  };
  struct Resident {
    Block shared;
    u32 arrived, sum;
  };

  u32 below(size_t bound) { return static_cast<u32>((random_() >> 32) * bound >> 32); }

  template <class Visit>
  void each(u32 mask, Visit visit) {
    for (; mask != 0; mask &= mask - 1) visit(*self_->warp->lanes[std::countr_zero(mask)]);
  }

  bool completes(u32& arrived, Collective kind, u32 mask) {
    self_->site = u64{kind} << 32 | mask;
    self_->watched = nullptr;
    arrived |= 1U << thread() % 32;
    bool agree = (mask & ~arrived) == 0;
    if (agree) each(mask, [&](Fiber& lane) { agree = agree && lane.site == self_->site; });
    if (agree) arrived &= ~mask;
    return agree;
  }

  void wake(Fiber& fiber) {
    ++fiber.warp->running;
    ready_.push_back(&fiber);
  }

  u64 wait() {
    if (--self_->warp->running == 0) each(std::exchange(self_->warp->gathered, 0), [&](Fiber& lane) { wake(lane); });
    switch_from(self_->place);
    return self_->result;
  }

  static void enter() {
    Grid& grid = *current;
    grid.body_();
    grid.self_->warp->present &= ~(1U << grid.thread() % 32);
    if (++grid.exited_ == grid.fibers_.size()) jump(grid.host_);
    grid.wait();
  }

  // swapcontext would make a system call each time.
  [[noreturn, gnu::noinline]] static void jump(Place& place) { __builtin_longjmp(place.data(), 1); }
  [[gnu::noinline]] void switch_from(Place& place) {
    if (__builtin_setjmp(place.data()) == 0) run_next();
  }

  /// With a short reach, what was woken last runs first, so some threads get far ahead of the others.
  [[gnu::noinline]] void run_next() {
    if (ready_.empty()) fail("deadlock");
    if (++steps_ > kMostSteps) fail("it does not end");
    const size_t reach = below(256) == 0 ? ready_.size() : std::min<size_t>(reach_, ready_.size());
    self_ = std::exchange(ready_[ready_.size() - 1 - below(reach)], ready_.back());
    ready_.pop_back();
    if (std::exchange(self_->has_started, true)) jump(self_->place);
    start_.uc_stack = {.ss_sp = stacks_ + (self_ - fibers_.data()) * kStack, .ss_flags = 0, .ss_size = kStack};
    makecontext(&start_, enter, 0);
    setcontext(&start_);
  }

  std::vector<Resident> blocks_;
  std::vector<Warp> warps_;
  std::vector<Fiber> fibers_;
  u32 threads_;
  std::linear_congruential_engine<u64, 6364136223846793005, 1442695040888963407, 0> random_;
  u32 reach_;
  std::vector<Fiber*> ready_, watchers_;
  Fiber* self_ = nullptr;
  char* stacks_ = nullptr;
  std::function<void()> body_;
  ucontext_t start_{};
  Place host_{};
  u64 steps_ = 0;
  size_t exited_ = 0;
  std::string fault_;
};

/// Others may run before each access to memory. Addresses below kSharedEnd are those of shared memory.
struct Machine {
  static constexpr u64 kSharedEnd = 1 << 20;
  static constexpr u64 kDrawn = 2 * kSharedEnd;
  static inline std::function<u64&(u64 address)> word_at;

  static inline u32 known = 0;

  static u32 traits() { return known; }
  static Grid& grid() { return *Grid::current; }
  static u32 thread() { return grid().thread(); }
  static u32 threads() { return grid().threads(); }
  static u32 block() { return grid().block(); }
  static u32 blocks() { return grid().blocks(); }
  static Block& shared() { return grid().shared(); }
  static bool is_shared(u64 address) { return address < kSharedEnd; }
  static u64 address_of(const u64* /*drawn*/) { return kDrawn; }
  static u32 lowest(u32 bits) { return std::countr_zero(bits); }
  static u32 highest(u32 bits) { return std::bit_width(bits) - 1; }
  static u32 population(u32 bits) { return std::popcount(bits); }

  static void sync(u32 lanes) { grid().collective(Grid::kSync, lanes); }
  static u32 ballot(u32 lanes, bool holds) { return static_cast<u32>(grid().collective(Grid::kBallot, lanes, holds)); }
  static u32 match(u32 lanes, u64 value) { return static_cast<u32>(grid().collective(Grid::kMatch, lanes, value)); }
  template <class T>
  static T shuffle(u32 lanes, T value, u32 lane) {
    return static_cast<T>(grid().collective(Grid::kShuffle, lanes, value, lane));
  }
  static u32 count(bool holds) { return grid().count(holds); }
  static u32 count_apart(bool holds) { return count(holds); }

  template <class T>
  static T& reach(T* place) {
    grid().yield();
    return *place;
  }
  static void shared_or(u32* word, u32 bits) { reach(word) |= bits; }
  static void shared_clear(u32* word, u32 bits) {
    reach(word) &= ~bits;
    grid().changed(word);
  }
  static u32 shared_acquire(const u32* word) { return grid().watch(word); }

  template <class T>
  static T load(const T* place) {
    return reach(place);
  }
  template <class T>
  static void store(T* place, T value) {
    reach(place) = value;
  }
  static u64 acquire(const u64* word) { return grid().watch(word); }
  static void publish(u64* word, u64 value) {
    store(word, value);
    grid().changed(word);
  }
  static void tell_host(u64* word, u64 value) { store(word, value); }
  static u64 exchange(u64* word, u64 value) { return std::exchange(reach(word), value); }
  static u64 add_in_order(u64* word, u64 value) {
    const u64 old = (reach(word) += value) - value;
    grid().changed(word);
    return old;
  }
  static void add_unseen(u64* word, u64 value) { reach(word) += value; }
  static void and_unseen(u64* word, u64 bits) { reach(word) &= bits; }
  static void or_unseen(u64* word, u64 bits) { reach(word) |= bits; }
  static void raise(u64* word, u64 value) {
    if (reach(word) < value) *word = value;
  }

  static u64 perform(Key key, Run run) {
    u64& word = reach(&word_at(key.address()));
    if (key.operation() == kLoad) return word;
    const u64 next = key.operation() == kFloatAdd ? float_sum(key, word, run.value) : applied(key, word, run);
    return std::exchange(word, next & ~u64{0} >> (64 - (8 << key.size())));
  }
};

}  // namespace ordito::order::simulated
