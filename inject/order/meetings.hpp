// Where all the resident blocks of a launch meet. The last to come tells the others the news, and serves a counter if
// that is all that they ask for.
#pragma once

#include "order/requests.hpp"

namespace ordito::order {

/// What blocks bring to a meeting, and hear of it, above a bit for each Operation that is asked for.
enum Finding : u32 {
  kCrowded = 1U << 16,  ///< A list is too long to walk.
  kMixed = 1U << 17,    ///< Something else is asked for than adds to one counter.
  kCounter = 1U << 18,  ///< Such adds are. They have been served, unless the requests are mixed.
};
constexpr u32 kMeetingShift = 24;  ///< The news have the number of the next meeting above their findings.

/// The part of the scheduler that lies in a block's shared memory.
struct Block {
  Work* work;
  u64* finished;  ///< Gets `number` when the launch ends, unless that is 0.
  u64 number;
  u64 news;
  u32 blocks;  ///< Of the program's launch.
  u32 findings;
  u32 turns;        ///< The warps that have yet to make their requests in shared memory.
  u32 held;         ///< For so many more rounds it takes no next block, unless one is quiet.
  u32 deep_rounds;  ///< So many more rounds expect crowded lists.
  u32 expects_counter;
  u32 lot;  ///< The same in all blocks.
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
  [[nodiscard]] ORDITO_HD u64 meeting() const { return block.news >> kMeetingShift; }

  /// The sum up to this lane's, over the first `count` lanes.
  [[nodiscard]] ORDITO_HD u64 running_sum(u64 value, u32 count) const {
    for (u32 step = 1; step < count; step *= 2) {
      const u64 earlier = Machine::shuffle(lanes, value, lane < step ? lane : lane - step);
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
    return static_cast<u32>(block.news) & ((1U << kMeetingShift) - 1);
  }

  /// The block comes to no more meetings.
  ORDITO_HD void leave() const {
    if (warp == 0) arrive(u64{1} << 32);
  }

 private:
  ORDITO_HD void attend(bool offers) const {
    Work& work = *block.work;
    const u64 own = meeting();
    u32 findings = block.findings;
    u64 before = 0;
    if (offers) {
      const u64 key = lane < warps ? block.warps[lane].key : 0;
      const u64 total = key != 0 ? block.warps[lane].total : 0;
      if (const u32 askers = Machine::ballot(lanes, key != 0); askers != 0) {
        const u64 first = Machine::shuffle(lanes, key, Machine::lowest(askers));
        before = running_sum(total, warps);
        if (Machine::ballot(lanes, key == kMixedKey || (key != 0 && key != first)) != 0) {
          findings |= kMixed;
        } else if (lane == warps - 1) {
          Machine::store(&work.totals[own % 2][Machine::block()], Work::Total{before, own + 1});
          Machine::add_unseen(&work.sums[Machine::block() / 32], before);
          Machine::raise(&work.highest_key, first);
          Machine::raise(&work.lowest_key_inverted, ~first);
        }
        before -= total;
      }
    }
    if (lane == 0 && findings != 0) Machine::or_unseen(&work.findings, findings);
    arrive(1);
    u64 news = 0;
    while (lane == 0 && (news = Machine::acquire(&work.news)) >> kMeetingShift == own) continue;
    news = Machine::shuffle(lanes, news, 0);
    Machine::sync(lanes);
    if (lane == 0) {
      block.news = news;
      block.findings = 0;
    }
    if ((news & (kCounter | kMixed)) != kCounter) return;
    const u32 me = Machine::block();
    u64 earlier = lane == 0 ? Machine::load(&work.starts[me / 32]) : 0;
    for (u32 other = me / 32 * 32 + lane; other < me; other += width) {
      const Work::Total total = Machine::load(&work.totals[own % 2][other]);
      if (total.meeting == own + 1) earlier += total.value;
    }
    earlier = Machine::shuffle(lanes, running_sum(earlier, width), width - 1);
    if (lane < warps) block.warps[lane].total = earlier + before;
  }

  ORDITO_HD void arrive(u64 mark) const {
    Work& work = *block.work;
    Machine::sync(lanes);
    const u64 arrivals = Machine::shuffle(lanes, lane == 0 ? Machine::add_in_order(&work.arrivals, mark) + mark : 0, 0);
    const auto present = static_cast<u32>(arrivals);
    if (present + (arrivals >> 32) != Machine::blocks()) return;
    Machine::sync(lanes);
    if (lane == 0) Machine::store(&work.arrivals, present == 0 ? 0 : arrivals - present);
    if (present != 0) return conclude();
    if (lane == 0 && block.number != 0) Machine::tell_host(block.finished, block.number);
  }

  /// All other blocks wait meanwhile.
  ORDITO_HD void conclude() const {
    Work& work = *block.work;
    const u32 groups = (Machine::blocks() + 31) / 32;
    const u32 each = (groups + width - 1) / width;
    const u32 first = lane * each;
    const u32 end = first + each < groups ? first + each : groups;
    u64 findings = Machine::load(&work.findings);
    const u64 key = Machine::load(&work.highest_key);
    const bool is_one_key = key == ~Machine::load(&work.lowest_key_inverted);
    u64 sum = 0;
    for (u32 group = first; group < end; ++group) sum += Machine::load(&work.sums[group]);
    if (key != 0) {
      findings |= is_one_key ? kCounter : kMixed;
      const u64 through = running_sum(sum, width);
      u64 start = 0;
      if (lane == width - 1 && (findings & kMixed) == 0)
        start = Machine::perform(Key(key, traits | (kAllOperations & ~(1U << kAdd))), Run{1, through, 0});
      start = Machine::shuffle(lanes, start, width - 1) + through - sum;
      for (u32 group = first; group < end; ++group) {
        Machine::store(&work.starts[group], start);
        if (group + 1 < end) start += Machine::load(&work.sums[group]);
        Machine::store(&work.sums[group], u64{0});
      }
    }
    Machine::sync(lanes);
    if (lane != 0) return;
    if (findings != 0) {
      Machine::store(&work.findings, u64{0});
      Machine::store(&work.highest_key, u64{0});
      Machine::store(&work.lowest_key_inverted, u64{0});
    }
    Machine::release(&work.news, (meeting() + 1) << kMeetingShift | findings);
  }
};

}  // namespace ordito::order
