// Serves the requests of a round that lie in shared memory, and those to one counter.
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
    if (count == 0) return 0;
    if (Machine::ballot(lanes, asks) != 0) take_turn(request, asks);
    return Machine::count(asks);
  }

 protected:
  ORDITO_HD void take_turn(Request& request, bool asks) const {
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
    old = Base::from_lane(old, asks && key.merges() ? Machine::lowest(merged.peers) : lane);
    if (asks) answer(request, key.merges() ? applied(key, old, merged.before) : old);
  }

  struct Merged {
    u32 alike;  ///< The lanes with the same key,
    u32 peers;  ///< and those of them with the same limit.
    Run before;
    Run all;
  };

  ORDITO_HD void answer(Request& request, u64 value) const {
    request.a = Base::cut(value);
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
    if (asks && merged.peers == 1U << lane) merged.all = own;
    u32 rest = asks && merged.peers != 1U << lane ? merged.peers : 0;
    for (; Machine::ballot(lanes, rest != 0) != 0; rest &= rest - 1) {
      const u32 other = rest != 0 ? Machine::lowest(rest) : lane;
      const Run theirs{Machine::shuffle(lanes, own.rank, other), Base::from_lane(own.value, other),
                       key.are_runs_short() ? 0 : Base::from_lane(own.other, other)};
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
};

}  // namespace ordito::order
