// Where all the resident blocks of a launch meet, and serve a counter if that is all that they ask for.
#pragma once

#include "order/requests.hpp"

namespace ordito::order {

/// What blocks bring to a meeting, and hear of it, above a bit for each Operation that is asked for.
enum Finding : u32 {
  kCrowded = 1U << 16,   ///< A list is too long to walk.
  kMixed = 1U << 17,     ///< Something else is asked for than adds to one counter.
  kCounter = 1U << 18,   ///< Such adds are. They have been served, unless the requests are mixed.
  kNextWave = 1U << 19,  ///< From here on, a bit for the logarithm of how far off a block's next wave is.
};

/// The part of the scheduler that lies in a block's shared memory.
struct Block {
  Work* work;
  u64* finished;  ///< Gets `number` when the launch ends, unless that is 0.
  u64 number;
  u64 meeting;  ///< The number of the next,
  u32 slot;     ///< and of its tally.
  u32 news;     ///< The findings of the last.
  u32 blocks;   ///< Of the program's launch.
  u32 findings;
  u32 turns;        ///< The warps that have yet to make their requests in shared memory.
  u32 wave;         ///< How many of the program's blocks it has run.
  u32 open_wave;    ///< The last whose requests are served. It is the same in all blocks,
  u32 rounds;       ///< as are the rounds since it was opened,
  u32 next_waves;   ///< and the bits of kNextWave in this one.
  u32 is_held;      ///< It has asked, and takes no next block while its wave is the open one.
  u32 deep_rounds;  ///< So many more rounds expect crowded lists.
  u32 expects_counter;
  u32 next;                                   ///< The program's block that it has taken last.
  enum : u32 { kWhole, kTrial, kBatch } run;  ///< What its threads are at.
  u32 trials;                                 ///< For this batch,
  u32 queued;                                 ///< and the threads that they have filled.
  u32 is_sparse;                              ///< The last of them was.
  u32 lot;                                    ///< The same in all blocks.
  struct {
    u64 key;
    u64 total;
  } warps[32];
};

/// `Machine` has the hardware's operations: the GPU's in scheduler.cu, and simulated ones in the tests.
template <class Machine>
class Meetings {
 public:
  static constexpr u64 kMixedKey = ~u64{0};

  ORDITO_HD Meetings() : block(Machine::shared()) {}

  Block& block;
  const u32 traits = Machine::traits();
  const u32 lane = Machine::thread() % 32;
  const u32 warp = Machine::thread() / 32;
  const u32 warps = (Machine::threads() + 31) / 32;
  const u32 width = !has(kWholeWarps) && Machine::threads() - 32 * warp < 32 ? Machine::threads() % 32 : 32;
  const u32 lanes = width == 32 ? ~0U : (1U << width) - 1;

  [[nodiscard]] ORDITO_HD bool has(Trait trait) const { return (traits & trait) != 0; }
  [[nodiscard]] ORDITO_HD bool may_be_wide() const { return (traits & 8 * kNeverByte) == 0; }
  /// What no word has room for need not be worked out.
  [[nodiscard]] ORDITO_HD u64 cut(u64 value) const { return may_be_wide() ? value : static_cast<u32>(value); }
  [[nodiscard]] ORDITO_HD u64 from_lane(u64 value, u32 source) const {
    const u64 low = Machine::shuffle(lanes, static_cast<u32>(value), source);
    return may_be_wide() ? u64{Machine::shuffle(lanes, static_cast<u32>(value >> 32), source)} << 32 | low : low;
  }

  /// The sum up to this lane's, over the first `count` lanes.
  [[nodiscard]] ORDITO_HD u64 running_sum(u64 value, u32 count) const {
    for (u32 step = 1; step < count; step *= 2) {
      const u64 earlier = from_lane(value, lane < step ? lane : lane - step);
      if (lane >= step) value += earlier;
    }
    return value;
  }

  /// Gives the findings of all. With `offers`, each warp has put its adds into `block.warps`, and finds there the value
  /// that they start from if they are served.
  ORDITO_HD u32 meet(u32 findings, bool offers = false) const {
    if (findings != 0) Machine::shared_or(&block.findings, findings);
    Machine::count(false);
    if (warp == 0) attend(offers);
    Machine::count(false);
    return block.news;
  }

  /// The block comes to no more meetings. The last to leave a tally clears it.
  ORDITO_HD void leave() const {
    Work& work = *block.work;
    if (Machine::thread() == 0) Machine::raise(&work.meetings, block.meeting);
    ORDITO_KEEP_ROLLED
    for (u32 slot = lane; warp == 0 && slot < 3; slot += width) {
      const u64 seen = Machine::add_in_order(&work.tallies[slot].blocks, kOneLeft) + kOneLeft;
      if (static_cast<u32>(seen) / kOneLeft != Machine::blocks()) continue;
      Machine::store(&work.tallies[slot].blocks, u64{0});
      if ((seen >> 32 & kCounter) != 0) clear_counter(work.tallies[slot], 0, 1);
      if (slot == 0 && has(kDrawsBlocks)) Machine::store(&work.drawn, u64{0});
      if (slot == 0 && block.number != 0) Machine::tell_host(block.finished, block.number);
    }
  }

 private:
  static constexpr u32 kOneLeft = 1U << 16;

  [[nodiscard]] ORDITO_HD static u32 groups() { return (Machine::blocks() + 31) / 32; }
  [[nodiscard]] ORDITO_HD u64 sum_of_lanes(u64 value) const { return from_lane(running_sum(value, width), width - 1); }

  ORDITO_HD static void clear_counter(Work::Tally& tally, u32 first, u32 step) {
    ORDITO_KEEP_ROLLED
    for (u32 group = first; group < groups(); group += step) Machine::store(&tally.sums[group], u64{0});
    if (first != 0) return;
    Machine::store(&tally.highest_key, u64{0});
    Machine::store(&tally.lowest_key_inverted, u64{0});
    Machine::store(&tally.start[0], u64{0});
    Machine::store(&tally.start[1], u64{0});
  }

  /// The first to come does what only one may do.
  ORDITO_HD void attend(bool offers) const {
    const u32 slot = block.slot;
    Work::Tally& tally = block.work->tallies[slot];
    u32 findings = block.findings;
    const bool has_counted = (block.news & kCounter) != 0;
    const u64 before = offers ? offer(tally, findings) : 0;
    if (lane == 0 && findings != 0) Machine::or_unseen(&tally.blocks, u64{findings} << 32);
    Machine::sync(lanes);
    u64 seen = Machine::shuffle(lanes, lane == 0 ? Machine::add_in_order(&tally.blocks, 1) + 1 : 0, 0);
    const bool is_first = seen % kOneLeft == 1;
    while (seen % kOneLeft + static_cast<u32>(seen) / kOneLeft < Machine::blocks())
      seen = Machine::acquire(&tally.blocks);
    Machine::sync(lanes);
    findings = static_cast<u32>(seen >> 32);
    if (offers && (findings & (kCounter | kMixed)) == kCounter && !serve_counter(tally, is_first, before))
      findings |= kMixed;
    Work::Tally& last = block.work->tallies[slot == 0 ? 2 : slot - 1];
    if (is_first && has_counted) clear_counter(last, lane, width);
    if (is_first && lane == 0) Machine::and_unseen(&last.blocks, u64{kOneLeft - 1} * kOneLeft);
    Machine::sync(lanes);
    if (lane != 0) return;
    block.news = findings;
    block.next_waves |= findings / kNextWave;
    block.findings = 0;
    block.slot = slot == 2 ? 0 : slot + 1;
    ++block.meeting;
  }

  /// Each lane stands for a warp, and gets the sum of those before it.
  ORDITO_HD u64 offer(Work::Tally& tally, u32& findings) const {
    const u64 key = lane < warps ? block.warps[lane].key : 0;
    const u64 total = key != 0 ? block.warps[lane].total : 0;
    const u32 askers = Machine::ballot(lanes, key != 0);
    if (askers == 0) return 0;
    const u64 first = Machine::shuffle(lanes, key, Machine::lowest(askers));
    const u64 through = running_sum(total, warps);
    const bool is_mixed =
        !has(kOnlyCounts) && Machine::ballot(lanes, key == kMixedKey || (key != 0 && key != first)) != 0;
    findings |= is_mixed ? kMixed : kCounter;
    if (!is_mixed && lane == warps - 1) {
      Machine::store(&block.work->totals[block.meeting % 2][Machine::block()], Pair{cut(through), block.meeting + 1});
      Machine::add_unseen(&tally.sums[Machine::block() / 32], cut(through));
      Machine::raise(&tally.highest_key, first);
      if (!has(kOnlyCounts)) Machine::raise(&tally.lowest_key_inverted, ~first);
    }
    return through - total;
  }

  /// Unless the blocks have several.
  ORDITO_HD bool serve_counter(Work::Tally& tally, bool is_first, u64 before) const {
    const u32 me = Machine::block();
    const u64 key = is_first || !has(kOnlyCounts) ? Machine::load(&tally.highest_key) : 0;
    const bool is_one = has(kOnlyCounts) || key == ~Machine::load(&tally.lowest_key_inverted);
    u64 earlier = 0;
    u64 all = 0;
    ORDITO_KEEP_ROLLED
    for (u32 k = lane; k < groups() || k < me % 32; k += width) {
      const u64 sum = k < groups() ? Machine::load(&tally.sums[k]) : 0;
      const Pair total = k < me % 32 ? Machine::load(&block.work->totals[block.meeting % 2][me / 32 * 32 + k]) : Pair{};
      all += sum;
      earlier += (k < me / 32 ? sum : 0) + (total.second == block.meeting + 1 ? total.first : 0);
    }
    if (!is_one) return false;
    constexpr u64 kThere = u64{1} << 32;
    if (is_first) all = sum_of_lanes(all);
    if (is_first && lane == 0) {
      const u64 old = Machine::perform(Key(key, traits | (kAllOperations & ~(1U << kAdd))), Run{1, all, 0});
      if (may_be_wide()) Machine::publish(&tally.start[1], kThere | old >> 32);
      Machine::publish(&tally.start[0], kThere | static_cast<u32>(old));
    }
    earlier = sum_of_lanes(earlier);
    u64 low = 0;
    u64 high = may_be_wide() ? 0 : kThere;
    while (low == 0) low = Machine::acquire(&tally.start[0]);
    while (high == 0) high = Machine::acquire(&tally.start[1]);
    if (lane < warps) block.warps[lane].total = cut((high << 32 | static_cast<u32>(low)) + earlier + before);
    return true;
  }
};

}  // namespace ordito::order
