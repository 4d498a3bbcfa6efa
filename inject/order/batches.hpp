// Where few threads do anything, as when a grid is searched for a surface, a round for each wave would serve almost
// none. So a block whose threads were mostly idle only tries its next ones: each thread runs up to its first effect.
// Those that have one start anew in a batch, together with those of later blocks. The others need not run again.
#pragma once

#include "order/lists.hpp"

namespace ordito::order {

template <class Machine>
class Batches : public Lists<Machine> {
  using Base = Lists<Machine>;

 public:
  using Base::block;
  using Base::lane;
  using Base::lanes;

  /// After a run that was no trial. All the block's threads come here.
  [[nodiscard]] ORDITO_HD u64 start_at(u32 next, bool has_acted) const {
    const bool was_batch = block.run == Block::kBatch;
    const bool was_sparse = block.is_sparse != 0;
    const u32 acting = Machine::count(has_acted);
    const bool tries = (was_batch ? was_sparse : is_sparse(acting)) && block.blocks - next > 2 * Machine::blocks();
    if (tries) Machine::store(item_at(Machine::thread()), kIdle);
    if (Machine::thread() == 0) {
      block.run = tries ? Block::kTrial : Block::kWhole;
      block.next = next;
      block.trials = block.queued = 0;
    }
    return own_in(next) | (tries ? kTries : 0);
  }

  /// The lanes of a warp stay together, in their order. A block that does not fit is tried again after the batch.
  [[nodiscard]] ORDITO_HD u64 after_trial(bool acts) const {
    const u32 actors = Machine::ballot(lanes, acts);
    if (lane == 0) block.warps[Base::warp].total = Machine::population(actors);
    const u32 tried = block.next;
    const u32 trials = block.trials + 1;
    u32 end = block.queued;
    u32 place = 0;
    const u32 acting = Machine::count(acts);
    ORDITO_KEEP_ROLLED
    for (u32 each = 0; acting != 0 && each < Base::warps; ++each) {
      const auto count = static_cast<u32>(block.warps[each].total);
      if (end % 32 + count > 32) end += 32 - end % 32;
      if (each == Base::warp) place = end + Machine::population(actors & ((1U << lane) - 1));
      end += count;
    }
    const bool fits = end <= Machine::threads();
    if (fits && acts) Machine::store(item_at(place), own_in(tried));
    const bool goes_on = fits && is_sparse(acting) && trials < kMostTrials && block.blocks - tried > Machine::blocks();
    if (Machine::thread() == 0) {
      block.run = goes_on ? Block::kTrial : Block::kBatch;
      block.next = goes_on ? tried + Machine::blocks() : fits ? tried : tried - Machine::blocks();
      block.trials = trials;
      block.queued = end;
      block.is_sparse = is_sparse(acting) ? 1 : 0;
    }
    if (goes_on) return own_in(tried + Machine::blocks()) | kTries;
    Machine::count(false);
    return Machine::load(item_at(Machine::thread()));
  }

 private:
  /// All other blocks may be waiting for this one's batch.
  static constexpr u32 kMostTrials = 128;

  [[nodiscard]] ORDITO_HD static bool is_sparse(u32 acting) { return 4 * acting <= Machine::threads(); }
  [[nodiscard]] ORDITO_HD static u64 own_in(u32 number) { return u64{Machine::thread()} << kThreadShift | number; }
  [[nodiscard]] ORDITO_HD u64* item_at(u32 place) const {
    return &block.work->lanes[Machine::block() * Base::warps * 32 + place].item;
  }
};

}  // namespace ordito::order
