// Serves any requests in global memory. Operations take their turns in the order of their list, and the requests to a
// word in the order of their threads. Every way to do that gives the same answers, so the choice among them, which may
// depend on addresses, is only a matter of speed.
//
// A lane leads the requests to its word in a group of lanes: at first its warp's. It links them into a list, and after
// a meeting walks that for the others of a larger group. The lists' order varies, but not what is made of them.
#pragma once

#include "order/servers.hpp"

namespace ordito::order {

template <class Machine>
class Lists : public Servers<Machine> {
  using Base = Servers<Machine>;

 public:
  using Base::block;
  using Base::has;
  using Base::lane;
  using Base::meet;

  /// A round among all blocks, which says whether any thread asked.
  ORDITO_HD bool serve_in_grid(Request& request) const {
    if (has(kOnlyCounts) || (Key(kAdd, Base::traits).is(kAdd) && block.expects_counter != 0)) {
      const u32 findings = Base::offer_adds(request);
      if (has(kOnlyCounts) || (findings & kMixed) == 0) return (findings & kCounter) != 0;
    }
    return serve_by_lists(request);
  }

 private:
  static constexpr u32 kLongestList = 16;
  static constexpr u32 kStampShift = 24;
  /// A group is the lanes whose numbers differ only below this bit. It is all of them, or grows 16 times in each step.
  static constexpr u32 kWhole = 31;
  static constexpr u32 kFirstShift = 9;
  static constexpr u32 kDeepRounds = 32;

  /// Among those that `leader` stands for, a lane comes after `run`. One that leads itself has there the rank that was
  /// served, and the word's old and new values.
  struct Place {
    Run run;
    u32 leader;
  };

  struct Leader {
    Key key;
    u32 me;
    bool leads;
    Run all;
    bool is_followed = false;
    Place place = {};
  };

  ORDITO_HD bool serve_by_lists(Request& request) const {
    constexpr u32 kOldest = 4095;
    const Key key = request.key;
    const u32 me = (Machine::block() * Base::warps + Base::warp) * 32 + lane;
    const bool is_listed = request.is_open && !key.is(kLoad);
    // Of those that do not merge, one is served: the oldest, or an unlock could starve. Ties go by a lot that changes,
    // or a few threads could keep a lock among themselves.
    const u32 tie = (kMostLanes - 1 - me) ^ block.lot / (~0U / kMostLanes + 1);
    const u32 rank = 1 + (key.merges() ? me : (request.age < kOldest ? request.age : kOldest) * kMostLanes + tie);
    const auto merged = Base::merge(request, is_listed, rank);
    const u32 first = is_listed ? Machine::lowest(merged.peers) : lane;
    Leader own{key, me, is_listed && lane == first, merged.all};
    const u32 operations = serve_leaders(own, request.is_open ? 1U << key.operation() : 0);
    if (Key(kLoad, Base::traits).is(kLoad) && (operations & 1U << kLoad) != 0) {
      if (request.is_open && !is_listed) Base::answer(request, Machine::perform(key, {}));
      meet(0);
    }

    Place& place = own.place;
    Run before{};
    for (u32 at = me;;) {
      const bool follows = is_listed && lane == first && place.leader != at;
      if (Machine::ballot(Base::lanes, follows) == 0) break;
      if (!follows) continue;
      before = joined(key, place.run, before);
      at = place.leader;
      place = place_of(at, key);
    }
    const u64 old =
        Base::from_lane(is_listed && key.merges() ? applied(key, place.run.value, before) : place.run.value, first);
    const u64 now = key.are_runs_short() ? 0 : Base::from_lane(place.run.other, first);
    const u32 served = key.are_runs_short() ? 1 : Machine::shuffle(Base::lanes, place.run.rank, first);
    if (is_listed && key.merges() && served != 0) Base::answer(request, applied(key, old, merged.before));
    if (request.is_open && rank == served) Base::answer(request, old);
    // A swap that would now change nothing need not wait for its turn.
    if (request.is_open && key.is(kCompareAndSwap) && (now != request.a || now == request.b))
      Base::answer(request, now);
    return operations != 0;
  }

  /// At first with all lanes as one group, and then step by step for the lists that were too long. Sums of floats
  /// always go so, since they depend on their order. Gives the operations that any lane asks for.
  ORDITO_HD u32 serve_leaders(Leader& own, u32 asked) const {
    u32 operations = 0;
    const u32 deep_rounds = block.deep_rounds;
    bool is_crowded = false;
    ORDITO_KEEP_ROLLED
    for (u32 shift = deep_rounds > 0 ? kFirstShift : kWhole;;) {
      const auto side = static_cast<u32>(block.meeting % 2);
      u64& head = block.work->heads[side][bucket_of(own.key, own.me >> shift)];
      const u32 next = own.leads ? link(head, side, own) : 0;
      operations |= meet(asked) & kAllOperations;
      if ((operations & ~(1U << kLoad)) == 0) break;
      if (shift == kWhole && (operations & 1U << kFloatSum) != 0) {
        is_crowded = true;
        shift = kFirstShift;
        continue;
      }
      const bool waits = !walk(head, side, next, shift, own);
      if ((Machine::blocks() * Base::warps * 32 - 1) >> shift != 0) {
        shift += 4;
        continue;
      }
      u32 findings = 0;
      ORDITO_KEEP_ROLLED
      for (u32 left = operations & ~(1U << kLoad); left != 0; left &= left - 1) {
        if (own.leads && !waits && own.key.operation() == Machine::lowest(left)) perform(own);
        findings = meet(waits ? u32{kCrowded} : 0);
      }
      if ((findings & kCrowded) == 0) break;
      is_crowded = true;
      shift = kFirstShift;
    }
    if (Machine::thread() == 0 && operations != 0) {
      block.deep_rounds = is_crowded ? kDeepRounds : deep_rounds - (deep_rounds > 0 ? 1 : 0);
      block.expects_counter = has(kHasCounter) || is_crowded ? 1 : 0;
      if ((operations & 1U << kCompareAndSwap) != 0) block.lot += 0x9e3779b1;
    }
    return operations;
  }

  ORDITO_HD static u32 bucket_of(Key key, u32 group) {
    const u64 word = key.address() >> key.size();
    return (static_cast<u32>(word) + (static_cast<u32>(word >> 19) + 977 * group) * 0x9e3779b1U) % Work::kBuckets;
  }

  /// Gives the next in the list, or kMostLanes.
  ORDITO_HD u32 link(u64& head, u32 side, const Leader& own) const {
    const u64 stamp = block.meeting + 1;
    const u64 old = Machine::exchange(&head, stamp << kStampShift | own.me);
    const u32 next = old >> kStampShift == stamp ? static_cast<u32>(old) % kMostLanes : kMostLanes;
    Pair* node = block.work->lanes[own.me].nodes[side];
    Machine::store(node, Pair{own.key.bits(), own.all.value << 32 | next});
    if (!own.key.are_runs_short()) Machine::store(node + 1, rest_of(own.all));
    return next;
  }

  /// What a run has beside the lower half of its value.
  ORDITO_HD static Pair rest_of(Run run) { return {run.other, (run.value & ~u64{0} << 32) | run.rank}; }

  /// `packed` has that half above the number of a lane.
  ORDITO_HD Run run_at(const Pair* pairs, u64 packed, u32 rank, Key key) const {
    if (key.are_runs_short()) return {rank, packed >> 32, 0};
    const Pair rest = Machine::load(pairs + 1);
    return {static_cast<u32>(rest.second), Base::cut((rest.second & ~u64{0} << 32) | packed >> 32),
            Base::cut(rest.first)};
  }

  ORDITO_HD void keep_place(const Leader& own) const {
    if (!own.is_followed) return;
    Pair* pairs = block.work->lanes[own.me].place;
    Machine::store(pairs, Pair{own.place.run.rank, own.place.run.value << 32 | own.place.leader});
    if (!own.key.are_runs_short()) Machine::store(pairs + 1, rest_of(own.place.run));
  }

  ORDITO_HD Place place_of(u32 other, Key key) const {
    const Pair* pairs = block.work->lanes[other].place;
    const Pair first = Machine::load(pairs);
    return {run_at(pairs, first.second, static_cast<u32>(first.first), key), static_cast<u32>(first.second)};
  }

  ORDITO_HD void perform(Leader& own) const {
    const u64 old = Machine::perform(own.key, own.all);
    own.place = {{own.all.rank, old, applied(own.key, old, own.all)}, own.me};
    own.leads = false;
    keep_place(own);
  }

  /// Has the lowest lane of the group lead all its requests, unless the list is too long. Of several limits the lowest
  /// is served, and the others have no leader.
  ORDITO_HD bool walk(const u64& head, u32 side, u32 next, u32 shift, Leader& own) const {
    const Key key = own.key;
    Run all = own.all;
    Place place{{}, own.me};
    bool is_alone = true;
    bool has_turn = true;
    u64 terms[kLongestList];
    u32 have_terms = 0;
    const auto note_term = [&](u32 at, u64 value) {
      terms[(at >> (shift - 4)) % kLongestList] = value;
      have_terms |= 1U << (at >> (shift - 4)) % kLongestList;
    };
    if (key.is(kFloatSum)) note_term(own.me, all.value);
    u32 at = own.leads ? static_cast<u32>(Machine::load(&head)) % kMostLanes : kMostLanes;
    // Lanes that left the loop one by one would go on apart.
    ORDITO_KEEP_ROLLED
    for (u32 steps = 0; Machine::ballot(Base::lanes, (at = at == own.me ? next : at) != kMostLanes) != 0; ++steps) {
      if (shift == kWhole && steps == kLongestList) break;
      if (at == kMostLanes) continue;
      const Pair* node = block.work->lanes[at].nodes[side];
      const Pair first = Machine::load(node);
      const Run run = run_at(node, first.second, at + 1, key);
      const bool is_alike = first.first == key.bits() && at >> shift == own.me >> shift;
      has_turn = has_turn && !(is_alike && key.has_limit() && run.other < own.all.other);
      if (is_alike && (!key.has_limit() || run.other == own.all.other)) {
        all = joined(key, all, run);
        if (at < own.me) place = {joined(key, place.run, run), at < place.leader ? at : place.leader};
        if (key.is(kFloatSum)) note_term(at, run.value);
        is_alone = false;
      }
      at = static_cast<u32>(first.second);
    }
    if (!own.leads || at != kMostLanes) return !own.leads;
    if (have_terms != 0) all.value = terms[Machine::lowest(have_terms)];
    while ((have_terms &= have_terms - 1) != 0)
      all.value = float_sum(key, all.value, terms[Machine::lowest(have_terms)]);
    own.all = all;
    own.place = has_turn ? place : Place{{}, own.me};
    own.leads = has_turn && place.leader == own.me;
    own.is_followed = own.is_followed || (own.leads && !is_alone);
    if (!own.leads) keep_place(own);
    return true;
  }
};

}  // namespace ordito::order
