// Rounds. A launch's blocks are all resident, and take the program's blocks in a fixed order. A thread stops at each
// atomic whose order could be seen, and wherever it would wait for others. Once none runs, the requests are served in a
// fixed order, by real atomics, and the threads go on.
//
// It is right, since each round is an interleaving that the kernel could have had. It repeats, since threads do not
// race between rounds. It ends, since every wait is a stop and the oldest request wins.
#pragma once

#include "order/batches.hpp"

namespace ordito::order {

template <class Machine>
class Scheduler : Batches<Machine> {
  using Base = Batches<Machine>;
  using Base::block;
  using Base::has;
  using Base::lanes;

 public:
  /// `work` is null for a kernel that asks only in shared memory, and so keeps its own launch. Gives the warp's lanes.
  ORDITO_HD u32 begin(Work* work, u32 blocks, u64* finished, u64 number) const {
    if (Machine::thread() != 0) return lanes;
    block.work = work;
    block.finished = finished;
    block.number = number;
    block.meeting = work != nullptr ? Machine::load(&work->meetings) : 0;
    block.blocks = blocks;
    block.slot = block.news = block.findings = block.turns = block.deep_rounds = block.lot = 0;
    block.wave = block.open_wave = block.rounds = block.next_waves = block.is_held = 0;
    block.next = Machine::block();
    block.run = Block::kWhole;
    block.expects_counter = has(kHasCounter) ? 1 : 0;
    return lanes;
  }

  /// All the lanes of a warp come here together, from wherever they stopped, and leave together.
  ORDITO_HD Reply stop(u32 call, u64 address, u64 a, u64 b) const {
    Machine::sync(lanes);
    const bool has_counted = call == kCounted;
    if (has_counted) call = kBarrier;
    const u32 stop = call % kMayWait;
    const u32 live = Machine::ballot(lanes, stop != kEnd);
    u32 peers = 0;
    if (Machine::ballot(lanes, stop == kCollective) != 0) {
      const u32 mask = stop == kCollective ? static_cast<u32>(a) & live : 0;
      peers = Machine::match(lanes, mask);
      const bool goes = stop == kCollective && (mask & ~peers) == 0;
      if (Machine::ballot(lanes, goes) != 0) return {a, live, goes ? kGo : call};
    }

    if (!has(kNeverJoins) && Machine::ballot(lanes, stop == kJoin) != 0 &&
        Machine::ballot(lanes, call % (2 * kMayWait) == kRequest) == 0) {
      const u32 first = at_first_place(stop == kJoin, static_cast<u32>(a));
      return (first >> Base::lane & 1) != 0 ? Reply{first, live, kGo} : Reply{a, live, call};
    }

    const u32 at_barrier = has(kNoBarriers) ? 0
                           : has_counted    ? static_cast<u32>(b)
                                            : Machine::count_apart(stop == kBarrier);
    if (at_barrier == Machine::threads()) return {kWholeBlock, live, kGo};
    const bool is_shared = Base::is_shared(address);
    const u32 waiting = Machine::count(stop == kCollective || stop == kRequest);
    const u32 in_grid = has(kNeverGlobal) || waiting == 0 ? 0 : Machine::count(stop == kRequest && !is_shared);
    const u32 others = waiting - in_grid;
    Request request{stop == kRequest, Key(address, call, Base::traits), Base::cut(a), Base::cut(b), call >> kAgeShift};
    const u32 in_block = !has(kNeverShared) && others != 0 ? Base::serve_in_block(request) : 0;
    if (in_grid + others == 0 && at_barrier != 0) {
      const u32 sum = Machine::count(stop == kBarrier && a != 0);
      return {stop == kBarrier ? sum : a, live, stop == kBarrier ? kGo : call};
    }
    // Lanes may name others that wait at a barrier. The hardware often forgives that.
    if (in_grid + in_block == 0 && others != 0)
      return {a, stop == kCollective ? peers : live, stop == kCollective ? kGo : call};

    const bool has_ended = in_grid + others == 0;
    const bool draws = has(kDrawsBlocks) && has_ended && block.blocks > Machine::blocks();
    if (has_ended && has(kSkipsIdle) && block.run == Block::kTrial) return {Base::after_trial(b != 0), lanes, kGo};
    if (has_ended && !draws) {
      const u64 next = (has(kSkipsIdle) ? block.next : a) + Machine::blocks();
      const bool has_next = block.work != nullptr && next < block.blocks;
      if (!has_next || block.is_held == 0) return take(has_next ? next : kNoBlock, b != 0);
    }
    if (draws)
      request = {Machine::thread() == 0, Key(Machine::address_of(&block.work->drawn), kDraw, Base::traits), 1, 0, 0};
    if (!has(kNeverGlobal) && (has_ended || in_grid != 0)) serve_in_waves(request, in_grid != 0);
    if (draws) {
      if (Machine::thread() == 0) block.next = static_cast<u32>(request.a);
      Machine::count(false);
      return take(Machine::blocks() + u64{block.next});
    }

    // Lanes that were in step stay so.
    const bool is_whole = Machine::ballot(lanes, request.is_open) == 0;
    if (request.is_open) return {request.a, live, call + (call >> 31 == 0 ? 1U << kAgeShift : 0)};
    return {request.a, live, stop != kRequest && stop != kAnswered ? call : is_whole ? kGo : kAnswered};
  }

 private:
  static constexpr u32 kDraw = kAdd << kOperationShift | 2 << kSizeShift;

  [[nodiscard]] ORDITO_HD Reply take(u64 next, bool has_acted = true) const {
    if (Machine::thread() == 0) ++block.wave;
    if (next < block.blocks)
      return {has(kSkipsIdle) ? Base::start_at(static_cast<u32>(next), has_acted) : next, lanes, kGo};
    if (block.work != nullptr) Base::leave();
    return {kNoBlock, lanes, kGo};
  }

  [[nodiscard]] ORDITO_HD u32 at_first_place(bool joins, u32 place) const {
    for (u32 rest = Machine::ballot(lanes, joins);;) {
      const u32 tried = Machine::shuffle(lanes, place, Machine::lowest(rest));
      rest = Machine::ballot(lanes, joins && place < tried);
      if (rest == 0) return Machine::ballot(lanes, joins && place == tried);
    }
  }

  /// Programs may count on lists that come roughly in the order of the blocks, as nvdiffrast does. So the blocks that
  /// are resident together are a wave, and one that has run ahead is not served before its wave opens. A block that has
  /// asked does not run ahead, or long work would fall into every round. A wave that keeps asking may be waiting for
  /// the next, which therefore opens after a while.
  ORDITO_HD void serve_in_waves(Request& request, bool has_asked) const {
    constexpr u32 kMostRounds = 256;
    constexpr u32 kFarthest = 12;
    if (has(kDrawsBlocks)) return static_cast<void>(Base::serve_in_grid(request));
    const u32 ahead = block.wave > block.open_wave ? block.wave - block.open_wave : 0;
    const bool is_put_off = ahead != 0 && request.is_open;
    if (Machine::thread() == 0) {
      const u32 distance = Machine::highest(ahead | 1);
      Machine::shared_or(&block.findings, kNextWave << (distance < kFarthest ? distance : kFarthest));
    }
    request.is_open = request.is_open && !is_put_off;
    const bool has_any_asked = Base::serve_in_grid(request);
    request.is_open = request.is_open || is_put_off;
    if (Machine::thread() != 0) return;
    const bool stays = has(kAsksAgain) && has_any_asked && ++block.rounds < kMostRounds;
    block.is_held = stays && ahead == 0 && (has_asked || block.is_held != 0) ? 1 : 0;
    if (!stays) {
      block.open_wave += 1U << Machine::lowest(block.next_waves);
      block.rounds = 0;
    }
    block.next_waves = 0;
  }
};

}  // namespace ordito::order
