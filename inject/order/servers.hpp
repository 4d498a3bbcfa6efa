// The ways to serve the requests of a round. Operations take their turns in the order of their list, and the requests
// to a word in the order of their threads. Those for global memory give the same answers, so the choice among them,
// which may depend on addresses, is only a matter of speed.
#pragma once

#include "order/meetings.hpp"

namespace ordito::order {

/// One thread's, in one round.
struct Request {
  bool is_open;
  Key key;
  u64 a;  ///< The answer, once it is no longer open.
  u64 b;
  u32 age;
};

template <class Machine>
class Servers : public Meetings<Machine> {
  using Base = Meetings<Machine>;

 public:
  using Base::block;
  using Base::has;
  using Base::lane;
  using Base::lanes;
  using Base::meet;
  using Base::warp;

  [[nodiscard]] ORDITO_HD bool is_shared(u64 address) const {
    return has(kNeverGlobal) || (!has(kNeverShared) && Machine::is_shared(address));
  }

  /// In shared memory the warps take turns. Gives the number of requests.
  ORDITO_HD u32 serve_in_block(Request& request) const {
    const bool asks = request.is_open && is_shared(request.key.address());
    if (Machine::ballot(lanes, asks) != 0 && lane == 0) Machine::shared_or(&block.turns, 1U << warp);
    const u32 count = Machine::count(asks);
    if (Machine::ballot(lanes, asks) == 0) return count == 0 ? 0 : Machine::count(asks);
    const Key key = request.key;
    const Merged merged = merge(request, asks, lane + 1);
    bool is_left = asks && (lane == Machine::lowest(merged.peers) || !key.merges());
    while (lane == 0 && (Machine::shared_acquire(&block.turns) & ((1U << warp) - 1)) != 0) continue;
    Machine::sync(lanes);
    u64 old = 0;
    for (u32 left = 0; (left = Machine::ballot(lanes, is_left)) != 0; Machine::sync(lanes)) {
      const auto operation = Machine::shuffle(lanes, key.operation(), Machine::lowest(left));
      if (!is_left || key.operation() != operation || lane != Machine::lowest(left & merged.alike)) continue;
      old = Machine::perform(key, key.merges() ? merged.all : Run{1, request.a, request.b});
      is_left = false;
    }
    if (lane == 0) Machine::shared_clear(&block.turns, 1U << warp);
    old = Machine::shuffle(lanes, old, asks && key.merges() ? Machine::lowest(merged.peers) : lane);
    if (asks) answer(request, key.merges() ? applied(key, old, merged.before) : old);
    return Machine::count(asks);
  }

  /// A round among all blocks, which says whether any thread asked.
  ORDITO_HD bool serve_in_grid(Request& request) const {
    if (has(kOnlyCounts) || (Key(kAdd, Base::traits).is(kAdd) && block.expects_counter != 0)) {
      const u32 findings = offer_adds(request);
      if (has(kOnlyCounts) || (findings & kMixed) == 0) return findings != 0;
    }
    return serve_by_lists(request);
  }

 private:
  static constexpr u32 kLongestList = 16;

  struct Merged {
    u32 alike;  ///< The lanes with the same key,
    u32 peers;  ///< and those of them with the same limit.
    Run before;
    Run all;
  };

  ORDITO_HD static void answer(Request& request, u64 value) {
    request.a = value;
    request.is_open = false;
  }

  /// Of the lanes that ask the same of a word.
  ORDITO_HD Merged merge(const Request& request, bool asks, u32 rank) const {
    const Key key = request.key;
    const bool has_limit = asks && key.has_limit();
    const Run own{rank, has_limit ? 1 : request.a, has_limit ? request.a : request.b};
    const u32 alike = Machine::match(lanes, asks ? key.bits() : 0);
    Merged merged{alike, alike, {}, {}};
    if (Machine::ballot(lanes, has_limit) != 0) merged.peers &= Machine::match(lanes, has_limit ? request.a : 0);
    if (Machine::ballot(lanes, asks && (!key.is(kAdd) || request.a != 1)) == 0) {
      const u32 earlier = Machine::population(merged.peers & ((1U << lane) - 1));
      merged.before = {earlier != 0 ? rank : 0, earlier, 0};
      merged.all = {rank, Machine::population(merged.peers), 0};
      return merged;
    }
    u32 rest = asks ? merged.peers : 0;
    for (; Machine::ballot(lanes, rest != 0) != 0; rest &= rest - 1) {
      const u32 other = rest != 0 ? Machine::lowest(rest) : lane;
      const Run theirs{Machine::shuffle(lanes, own.rank, other), Machine::shuffle(lanes, own.value, other),
                       Machine::shuffle(lanes, own.other, other)};
      if (rest == 0) continue;
      if (other == lane) merged.before = merged.all;
      merged.all = joined(key, merged.all, theirs);
    }
    return merged;
  }

  /// Adds to one counter need only a running sum, which the meeting itself can make.
  ORDITO_HD u32 offer_adds(Request& request) const {
    const bool asks = request.is_open;
    const u32 askers = Machine::ballot(lanes, asks);
    const u64 key = askers == 0 ? 0 : Machine::shuffle(lanes, request.key.bits(), Machine::lowest(askers));
    const bool is_mixed =
        !has(kOnlyCounts) && Machine::ballot(lanes, asks && (request.key.bits() != key || !request.key.is(kAdd))) != 0;
    const u64 term = asks ? request.a : 0;
    const bool are_ones = Machine::ballot(lanes, asks && term != 1) == 0;
    const u64 through =
        are_ones ? Machine::population(askers & ((2U << lane) - 1)) : Base::running_sum(term, Base::width);
    if (lane == Base::width - 1) block.warps[warp] = {is_mixed ? Base::kMixedKey : key, through};
    const u32 findings = meet(0, true);
    if (asks && (findings & kMixed) == 0) answer(request, block.warps[warp].total + through - term);
    return findings;
  }

  /// A lane stands for the requests to its word in a group of lanes: at first its warp's. It links them into a list,
  /// and after a meeting walks that for the others of a larger group. The lists' order varies, but not what is made of
  /// them.
  ORDITO_HD bool serve_by_lists(Request& request) const {
    constexpr u32 kWhole = 31;
    constexpr u32 kFirstShift = 9;
    constexpr u32 kOldest = 4095;
    Work& work = *block.work;
    const Key key = request.key;
    const u32 me = (Machine::block() * Base::warps + warp) * 32 + lane;
    const bool is_listed = request.is_open && !key.is(kLoad);
    // Of those that do not merge, one is served: the oldest, or an unlock could starve. Ties go by a lot that changes,
    // or a few threads could keep a lock among themselves.
    const u32 tie = (kMostLanes - 1 - me) ^ block.lot / (~0U / kMostLanes + 1);
    const u32 rank = 1 + (key.merges() ? me : (request.age < kOldest ? request.age : kOldest) * kMostLanes + tie);
    const Merged merged = merge(request, is_listed, rank);
    const u32 first = is_listed ? Machine::lowest(merged.peers) : lane;
    bool leads = is_listed && lane == first;
    Run all = merged.all;
    Work::Place place{};
    u32 findings = 0;
    const u32 deep_rounds = block.deep_rounds;
    for (u32 shift = deep_rounds > 0 ? kFirstShift : kWhole;;) {
      const auto side = static_cast<u32>(Base::meeting() % 2);
      Work::Bucket& bucket = work.buckets[side][bucket_of(key, me >> shift)];
      const bool is_crowded = leads && link(bucket, side, me, key, all) >= kLongestList && shift == kWhole;
      findings |= meet((request.is_open ? 1U << key.operation() : 0) | (is_crowded ? u32{kCrowded} : 0));
      if (leads) Machine::store(&bucket.length, u64{0});
      if ((findings & kAllOperations & ~(1U << kLoad)) == 0) break;
      if (shift == kWhole && (findings & (kCrowded | 1U << kFloatSum)) != 0) {
        shift = kFirstShift;
        continue;
      }
      if (leads) {
        place = walk(bucket, side, me, shift, key, all);
        leads = place.leader == me && all.rank != 0;
        if (!leads) Machine::store(&work.places[me], place);
      }
      if ((Machine::blocks() * Base::warps * 32 - 1) >> shift == 0) break;
      shift += 4;
    }
    const bool has_asked = (findings & kAllOperations) != 0;
    for (u32 left = findings & kAllOperations; left != 0; left &= left - 1) {
      if (request.is_open && key.operation() == Machine::lowest(left) && (leads || !is_listed)) {
        const u64 old = Machine::perform(key, all);
        place = {old, applied(key, old, all), all.rank, me};
        if (leads) Machine::store(&work.places[me], place);
        if (!leads) answer(request, old);
      }
      meet(0);
    }
    if (Machine::thread() == 0 && has_asked) {
      block.deep_rounds = (findings & kCrowded) != 0 ? 8 : deep_rounds - (deep_rounds > 0 ? 1 : 0);
      block.expects_counter = block.deep_rounds;
      if ((findings & 1U << kCompareAndSwap) != 0) block.lot += 0x9e3779b1;
    }
    Run before{};
    for (u32 at = me; is_listed && lane == first && place.leader != at; place = Machine::load(&work.places[at])) {
      before = joined(key, {place.rank, place.value, place.other}, before);
      at = place.leader;
    }
    const u64 old =
        Machine::shuffle(lanes, is_listed && key.merges() ? applied(key, place.value, before) : place.value, first);
    const u64 now = Machine::shuffle(lanes, place.other, first);
    const u32 served = Machine::shuffle(lanes, place.rank, first);
    if (is_listed && key.merges() && served != 0) answer(request, applied(key, old, merged.before));
    if (request.is_open && rank == served) answer(request, old);
    // A swap that would now change nothing need not wait for its turn.
    if (request.is_open && key.is(kCompareAndSwap) && (now != request.a || now == request.b)) answer(request, now);
    return has_asked;
  }

  ORDITO_HD static u32 bucket_of(Key key, u32 group) {
    const u64 word = key.address() >> key.size();
    return (static_cast<u32>(word) + (static_cast<u32>(word >> 19) + 977 * group) * 0x9e3779b1U) % Work::kBuckets;
  }

  /// Gives the length of the list before.
  ORDITO_HD u64 link(Work::Bucket& bucket, u32 side, u32 me, Key key, Run all) const {
    const u64 stamp = Base::meeting() + 1;
    const u64 head = Machine::exchange(&bucket.head, stamp << kMeetingShift | me);
    const u64 length = Machine::add(&bucket.length, 1);
    const u32 next = head >> kMeetingShift == stamp ? static_cast<u32>(head) % kMostLanes : kMostLanes;
    Machine::store(&block.work->nodes[side][me], Work::Node{key.bits(), all.value, all.other, all.rank, next});
    return length;
  }

  /// Makes `all` that of the group. Sums of floats depend on their order, so they wait until all of them are there.
  /// Of several limits the lowest is served, and for the others `all` is empty.
  ORDITO_HD Work::Place walk(const Work::Bucket& bucket, u32 side, u32 me, u32 shift, Key key, Run& all) const {
    const u64 limit = all.other;
    Run before{};
    u32 leader = me;
    u64 terms[kLongestList];
    u32 have_terms = 0;
    all = {};
    for (u32 at = static_cast<u32>(Machine::load(&bucket.head)) % kMostLanes; at != kMostLanes;) {
      const Work::Node node = Machine::load(&block.work->nodes[side][at]);
      const bool is_alike = node.key == key.bits() && at >> shift == me >> shift;
      if (is_alike && key.has_limit() && node.other < limit) {
        all = {};
        return {0, 0, 0, me};
      }
      if (is_alike && (!key.has_limit() || node.other == limit)) {
        all = joined(key, all, {node.rank, node.value, node.other});
        if (at < me) before = joined(key, before, {node.rank, node.value, node.other});
        if (at < leader) leader = at;
        if (key.is(kFloatSum)) {
          terms[(at >> (shift - 4)) % kLongestList] = node.value;
          have_terms |= 1U << (at >> (shift - 4)) % kLongestList;
        }
      }
      at = node.next;
    }
    if (have_terms != 0) all.value = terms[Machine::lowest(have_terms)];
    while ((have_terms &= have_terms - 1) != 0)
      all.value = float_sum(key, all.value, terms[Machine::lowest(have_terms)]);
    return {before.value, before.other, before.rank, leader};
  }
};

}  // namespace ordito::order
