#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <set>

#include "twin.hpp"

namespace ordito::order::simulated {
namespace {

using Body = std::function<void(Thread&)>;
constexpr Space kGlobal = Space::kGlobal;
constexpr Space kShared = Space::kShared;

u64 draw(u64 x, u64 y = 0) {
  x = (x + 1) * 0x9e3779b97f4a7c15 + y * 0xd1342543de82ef95;
  x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9;
  return x ^ x >> 29;
}

u64 float_bits(double value, u32 bytes) {
  return bytes == 8 ? std::bit_cast<u64>(value) : std::bit_cast<u32>(static_cast<float>(value));
}
double float_of(u64 bits, u32 bytes) {
  return bytes == 8 ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<u32>(bits));
}

/// What one atomic leaves in its word, as PTX defines it.
u64 after(const Access& access) {
  const auto [cell, bytes, operation, a, b, old] = access;
  const u32 spare = 64 - 8 * bytes;
  const bool is_less = static_cast<int64_t>(a << spare) < static_cast<int64_t>(old << spare);
  switch (operation) {
    case kAdd:
      return (old + a) << spare >> spare;
    case kMinSigned:
      return is_less ? a : old;
    case kMaxSigned:
      return is_less ? old : a;
    case kMin:
      return std::min(old, a);
    case kMax:
      return std::max(old, a);
    case kAnd:
      return old & a;
    case kOr:
      return old | a;
    case kXor:
      return old ^ a;
    case kExchange:
      return a;
    case kIncrement:
      return old >= a ? 0 : old + 1;
    case kDecrement:
      return old == 0 || old > a ? a : old - 1;
    case kFloatAdd:
      return float_bits(float_of(old, bytes) + float_of(a, bytes), bytes);
    case kCompareAndSwap:
      return old == a ? b : old;
    default:
      return old;
  }
}

/// An access is an edge from the value that it saw to the one that it left. They have an order if one trail from 0 to
/// `last` takes each edge once: by Euler, if the degrees fit and all can be reached.
bool have_an_order(const std::vector<Access>& accesses, u64 last) {
  std::multimap<u64, u64> edges;
  std::map<u64, int> surplus;
  --surplus[0];
  ++surplus[last];
  for (const Access& access : accesses) {
    edges.emplace(access.answer, after(access));
    ++surplus[access.answer];
    --surplus[after(access)];
  }
  for (std::vector<u64> reached{0}; !reached.empty();) {
    if (const auto edge = edges.extract(reached.back())) {
      reached.push_back(edge.mapped());
    } else {
      reached.pop_back();
    }
  }
  return edges.empty() && std::ranges::all_of(surplus, [](const auto& value) { return value.second == 0; });
}

/// Positive floats, added in any order.
bool sum_to(const std::vector<Access>& accesses, u64 last) {
  const u32 bytes = accesses.front().bytes;
  double sum = 0;
  for (const Access& access : accesses) sum += float_of(access.a, bytes);
  return std::abs(float_of(last, bytes) - sum) <= sum * (bytes == 8 ? 1e-12 : 1e-5);
}

void check_answers(const Outcome& outcome) {
  std::vector<std::vector<Access>> by_cell(outcome.cells.size());
  for (const auto& accesses : outcome.accesses)
    for (const Access& access : accesses) by_cell[access.cell].push_back(access);
  for (size_t cell = 0; cell < by_cell.size(); ++cell) {
    const auto& accesses = by_cell[cell];
    const bool is_sum = !accesses.empty() && accesses.front().operation == kFloatSum;
    if (!(is_sum ? sum_to : have_an_order)(accesses, outcome.cells[cell])) FAIL("no order explains cell ", cell);
  }
}

/// All that a twin of it could know.
u32 traits_of(const Outcome& outcome, Shape shape) {
  u32 traits = kAllOperations | kAllSizes | kOnlyCounts | kNeverShared | kNeverGlobal |
               (shape.threads % 32 == 0 ? kWholeWarps : 0U);
  for (const auto& accesses : outcome.accesses) {
    for (const Access& each : accesses) {
      traits &= ~(1U << each.operation | kNeverByte * each.bytes | (each.cell < kWords ? kNeverGlobal : kNeverShared));
      if (each.cell < kWords && (each.cell != 0 || each.operation != kAdd)) traits &= ~kOnlyCounts;
    }
  }
  return shape.resident == 0 ? traits : traits & ~kNeverGlobal;
}

/// Runs a kernel in several interleavings: with its words side by side, all in one bucket, and far apart. The last has
/// its traits.
Outcome check(Shape shape, const Body& body, u32 traits = kAsksAgain) {
  static u64 seed = 0;
  std::array<Chance, 3> chances{{{++seed, u64{1} << 32, 8, traits | kHasCounter},
                                 {++seed, 0x7f0000000040, u64{1} << 41, traits},
                                 {++seed, 0x123456788, 1000008, traits}}};
  ++seed;  // So that each layout meets each kind of interleaving.
  INFO(shape.blocks, " blocks of ", shape.threads, " threads, ", shape.resident, " resident, seed ", chances[0].seed);
  Outcome first = launch(shape, chances[0], body);
  REQUIRE(first.fault == "");
  check_answers(first);
  chances.back().traits |= traits_of(first, shape) & ((traits & kDrawsBlocks) != 0 ? ~kOnlyCounts : ~0U);
  for (u32 run = 1; run < chances.size(); ++run) {
    const Outcome other = launch(shape, chances.at(run), body);
    REQUIRE(other.fault == "");
    CHECK((other.cells == first.cells && other.accesses == first.accesses));
  }
  return first;
}

u64 operand(Operation operation, u32 bytes, u64 chance) {
  if (operation == kFloatSum || operation == kFloatAdd) return float_bits(1 + double(chance % 1000) / 999, bytes);
  if (operation == kIncrement || operation == kDecrement) return 10;
  return operation == kCompareAndSwap ? chance % 3 : chance;
}

void ask(Thread& thread, Operation operation, Word word, u64 chance) {
  thread.atomic(operation, word, operand(operation, word.bytes, chance), (chance >> 8) % 3);
}

TEST_SUITE_BEGIN("rounds");

TEST_CASE("a counter hands out each number once") {
  for (const Shape shape : {Shape{7, 3, 70}, {1, 1, 1}, {150, 70, 2}, {2, 2, 290}}) {
    const u32 bytes = shape.threads == 2 ? 8 : 4;
    for (const u32 traits : {0U, u32{kAsksAgain}}) {
      const auto body = [&](Thread& thread) {
        for (u64 turn = draw(thread.id()) % 9; turn > 0; --turn)
          thread.atomic(kAdd, {kGlobal, 0, bytes}, traits == 0 ? 1 : draw(thread.id(), turn));
      };
      check(shape, body, traits);
    }
  }
}

TEST_CASE("a list comes in the order of the blocks, however few of them ask") {
  for (const u32 traits : {0U, u32{kAsksAgain}}) {
    const auto body = [](Thread& thread) {
      if (draw(thread.block) % 5 == 0 && thread.block / 40 != 1) thread.atomic(kAdd, {kGlobal, 0}, 1);
    };
    u64 next = 0;
    for (const auto& accesses : check({120, 3, 2}, body, traits).accesses) {
      if (!accesses.empty()) CHECK(accesses[0].answer == next++);
    }
    CHECK(next > 8);
  }
}

TEST_CASE("threads that act are gathered from many blocks, and each runs once, beside those of its warp") {
  for (const Shape shape : {Shape{90, 3, 70}, {400, 2, 5}, {40, 1, 128}}) {
    // Blocks are empty, sparse or dense, in stretches.
    const auto turns_of = [&](u32 id) {
      constexpr std::array<u64, 5> kOneIn{40, 1000000, 7, 5, 2};
      return draw(id) % kOneIn.at(id / shape.threads * kOneIn.size() / shape.blocks) == 0 ? 1 + id % 3 : 0;
    };
    std::map<u32, std::set<u32>> hosts;
    u32 moved = 0;
    const auto body = [&](Thread& thread) {
      if (turns_of(thread.id()) == 0 || !thread.may_act()) return;
      hosts[thread.block * 32 + thread.index / 32].insert(Machine::thread() / 32);
      moved += thread.index != Machine::thread() ? 1 : 0;
      for (u32 turn = turns_of(thread.id()); turn > 0; --turn) thread.atomic(kAdd, {kGlobal, 0}, 1);
    };
    const Outcome outcome = check(shape, body, kAsksAgain | kSkipsIdle);
    for (u32 id = 0; id < outcome.accesses.size(); ++id) REQUIRE(outcome.accesses[id].size() == turns_of(id));
    CHECK(std::ranges::all_of(hosts, [](const auto& warp) { return warp.second.size() == 1; }));
    CHECK(moved > 0);
  }
}

TEST_CASE("counters repeat, whether many, crowded or one for each block") {
  check({9, 4, 50}, [](Thread& thread) {
    for (u64 turn = draw(thread.id()) % 4; turn > 0; --turn)
      thread.atomic(kAdd, {kGlobal, static_cast<u32>(draw(thread.id(), turn) % kWords)}, turn);
  });
  check({40, 20, 5}, [](Thread& thread) {
    for (u32 turn = 0; turn < 12; ++turn) {
      const u32 index = turn % 6 < 2 ? 0 : turn % 6 == 2 ? thread.block : turn < 6 ? thread.index : thread.id() % 99;
      thread.atomic(kAdd, {kGlobal, index}, 1);
    }
  });
}

TEST_CASE("each operation has an order in each size and space") {
  for (u32 number = kAdd; number <= kLoad; ++number) {
    const auto operation = static_cast<Operation>(number);
    INFO("operation ", number);
    const u32 least = operation == kLoad ? 1 : operation == kCompareAndSwap ? 2 : 4;
    const u32 most = operation == kIncrement || operation == kDecrement ? 4 : 8;
    check({3, 2, 69}, [&](Thread& thread) {
      for (u32 bytes = least; bytes <= most; bytes *= 2) {
        const u64 chance = draw(thread.id(), bytes);
        for (const Space space : {kGlobal, kShared}) {
          const Word word{space, bytes * 4 + thread.index % 4, bytes};
          if (thread.id() == thread.index % 4 && operation != kFloatSum && operation != kFloatAdd &&
              operation != kCompareAndSwap)
            thread.write(word, draw(chance) >> (64 - 8 * bytes));
          ask(thread, operation, word, chance);
        }
      }
    });
  }
}

TEST_CASE("different operations on one word have an order") {
  for (const Shape shape : {Shape{4, 3, 45}, {20, 20, 3}}) {
    check(shape, [](Thread& thread) {
      for (u32 turn = 0; turn < 3; ++turn) {
        const u64 chance = draw(thread.id(), turn);
        const auto operation = static_cast<Operation>((chance >> 40) % (kLoad + 1));
        const u32 index = operation == kFloatSum ? 2 : operation == kFloatAdd ? 3 : chance >> 20 & 1;
        ask(thread, operation, {(chance >> 21 & 1) == 0 ? kGlobal : kShared, index}, chance);
      }
    });
  }
}

TEST_CASE("increments and decrements with different limits have an order") {
  for (const Space space : {kGlobal, kShared}) {
    for (const Shape shape : {Shape{3, 2, 40}, {20, 20, 3}}) {
      check(shape, [&](Thread& thread) {
        constexpr std::array<u64, 5> kLimits{0, 3, 7, 100, 0xffffffff};
        for (u32 turn = 0; turn < 2; ++turn) {
          const u64 chance = draw(thread.id(), turn);
          thread.atomic((chance >> 20 & 1) == 0 ? kIncrement : kDecrement, {space, turn}, kLimits.at(chance % 5));
        }
      });
    }
  }
}

TEST_CASE("lists of every depth give the same answers") {
  // A warp takes 32 lanes' numbers, however few threads it has.
  for (const Shape shape : {Shape{3, 3, 200}, {270, 270, 2}, {4096, 4096, 1}, {9, 9, 1000}}) {
    const auto body = [&](Thread& thread) {
      constexpr std::array kSome{kAdd, kExchange, kIncrement, kFloatSum, kCompareAndSwap};
      const u64 chance = draw(thread.id());
      const auto index = static_cast<u32>((chance >> 40) % kSome.size());
      const u64 a = kSome.at(index) == kIncrement ? 500 + chance % 2 : operand(kSome.at(index), 4, chance);
      thread.atomic(kSome.at(index), {kGlobal, index}, a, thread.id() % 2 * 7);
    };
    check(shape, body, 0);
  }
}

TEST_CASE("loops of compare-and-swap lose nothing") {
  const Outcome outcome = check({3, 2, 35}, [](Thread& thread) {
    const Word word{thread.index % 2 == 0 ? kGlobal : kShared, thread.index / 2 % 3, 8};
    for (u64 old = 0, seen = 0; (seen = thread.atomic(kCompareAndSwap, word, old, old + 1)) != old;) old = seen;
  });
  CHECK(outcome.cells[0] + outcome.cells[1] + outcome.cells[2] == 3 * 18);
}

TEST_CASE("a hash table has each key once") {
  const Outcome outcome = check({5, 3, 40}, [](Thread& thread) {
    const u64 key = 1 + thread.id() % 90;
    for (auto slot = static_cast<u32>(draw(key));; ++slot) {
      const u64 found = thread.atomic(kCompareAndSwap, {kGlobal, slot % kWords}, 0, key);
      if (found == 0 || found == key) return;
    }
  });
  for (u64 key = 1; key <= 90; ++key) CHECK(std::ranges::count(outcome.cells, key) == 1);
}

TEST_CASE("a spin lock lets each thread in, one at a time") {
  for (const Space space : {kGlobal, kShared}) {
    for (const Operation unlock : {kExchange, kCompareAndSwap, kAnd, kLoad}) {
      const Outcome outcome = check({3, 2, 34}, [&](Thread& thread) {
        if (thread.index % 11 != 0) return;
        const Word lock{space, 0};
        const Word guarded{space, 1};
        while ((unlock == kAnd ? thread.atomic(kExchange, lock, 1) : thread.atomic(kCompareAndSwap, lock, 0, 1)) != 0)
          continue;
        thread.write(guarded, thread.read(guarded) + 1);
        if (unlock == kLoad) return thread.write(lock, 0);
        thread.atomic(unlock, lock, unlock == kCompareAndSwap ? 1 : 0, 0);
      });
      CHECK(outcome.cells[space == kGlobal ? 1 : kWords + 1] == (space == kGlobal ? 12 : 4));
    }
  }
}

TEST_CASE("threads that poll under a lock do not keep out the one that they wait for") {
  for (const Operation unlock : {kExchange, kLoad}) {
    check({3, 3, 2}, [&](Thread& thread) {
      for (bool is_done = false; !is_done;) {
        while (thread.atomic(kCompareAndSwap, {kGlobal, 0}, 0, 1) != 0) continue;
        if (thread.id() == 5) thread.write({kGlobal, 1}, 1);
        is_done = thread.read({kGlobal, 1}) != 0;
        if (unlock == kExchange) thread.atomic(kExchange, {kGlobal, 0}, 0);
        if (unlock == kLoad) thread.write({kGlobal, 0}, 0);
      }
    });
  }
}

TEST_CASE("a request that was put off goes before newer ones") {
  check({2, 2, 33}, [](Thread& thread) {
    if (thread.id() == 65) thread.atomic(kFloatAdd, {kGlobal, 0}, float_bits(1, 4));
    while (thread.index % 32 == 0 && thread.atomic(kFloatAdd, {kGlobal, 0}, 0) == 0) continue;
  });
}

TEST_CASE("a block can wait for the one before it") {
  for (const auto& [shape, traits] : {std::pair{Shape{9, 4, 33}, 0U}, {{7, 3, 2}, kAsksAgain}}) {
    const auto body = [](Thread& thread) {
      u64 sum = 0;
      while (thread.index == 0 && thread.block > 0 && sum == 0) sum = thread.atomic(kLoad, {kGlobal, thread.block - 1});
      thread.barrier();
      if (thread.index == 0) thread.write({kGlobal, thread.block}, sum + 1);
    };
    CHECK(check(shape, body, traits).cells[shape.blocks - 1] == shape.blocks);
  }
}

TEST_CASE("a block can wait for all the later ones, if they are drawn") {
  const auto body = [](Thread& thread) {
    while (thread.id() == 0 && thread.atomic(kAdd, {kGlobal, 0}, 0) < 8) continue;
    if (thread.block > 0 && thread.index == 0) thread.atomic(kAdd, {kGlobal, 0}, 1);
  };
  CHECK(check({9, 3, 40}, body, kAsksAgain | kDrawsBlocks).cells[0] == 8);
}

TEST_CASE("lanes join at the first place that any has come to, but not those that may wait for them") {
  check({2, 2, 40}, [](Thread& thread) {
    const u32 warp = thread.index < 32 ? ~0U : 0xff;
    for (u32 turn = 0; turn < thread.lane % 3; ++turn) thread.atomic(kAdd, {kGlobal, 0}, 1);
    if (thread.lane % 2 == 0) Thread::expect(Thread::join(0) == (0x55555555 & warp), "not all of one path have met");
    Thread::expect(Thread::join(1) == warp, "not all have met");
    while (thread.lane == 0 && thread.atomic(kLoad, {kGlobal, 1 + thread.id() / 8}, 0, 0, kMayWait) == 0) continue;
    if (thread.lane != 0) Thread::expect(Thread::join(2) == warp - 1, "they waited for one that waits");
    if (thread.lane == 1) thread.atomic(kExchange, {kGlobal, 1 + thread.id() / 8}, 1);
  });
}

TEST_CASE("a block that is held gives way to those that wait for its next") {
  const Outcome outcome = check({3, 2, 2}, [](Thread& thread) {
    while (thread.block == 1 && thread.atomic(kLoad, {kGlobal, 0}) < 4) continue;
    thread.atomic(kAdd, {kGlobal, 0}, 1);
  });
  CHECK(outcome.cells[0] == 6);
}

TEST_CASE("resident blocks can have a barrier of their own") {
  check({5, 5, 40}, [](Thread& thread) {
    for (u32 step = 1; step <= 3; ++step) {
      if (thread.index == 39) thread.write({kGlobal, 8 * step + thread.block}, step);
      thread.barrier();
      if (thread.index == 0) thread.atomic(kAdd, {kGlobal, 0}, 1);
      while (thread.index == 0 && thread.atomic(kLoad, {kGlobal, 0}) < u64{5} * step) continue;
      thread.barrier();
      Thread::expect(thread.read({kGlobal, 8 * step + thread.index % 5}) == step, "a block was not waited for");
    }
  });
}

TEST_CASE("barriers and collectives wait for all but the threads that have ended") {
  for (const Shape shape : {Shape{3, 2, 100}, {2, 0, 70}, {3, 1, 9}}) {
    // A whole warp ends first, and then some lanes of the others.
    const auto lives = [](u32 index, u32 step) { return step < (index / 32 == 1 ? 2 : 3 + draw(index) % 4); };
    check(shape, [&](Thread& thread) {
      for (u32 step = 0; lives(thread.index, step); ++step) {
        const auto holds = [&](u32 index) { return lives(index, step) && draw(index, step) % 3 == 0; };
        const u32 mask = step % 2 == 0 ? ~0U : 0x55555555U << thread.lane % 2;
        u32 sum = 0;
        u32 votes = 0;
        for (u32 index = 0; index < shape.threads; ++index) {
          sum += holds(index) ? 1 : 0;
          if (holds(index) && index / 32 == thread.index / 32) votes |= 1U << index % 32;
        }
        const Word word{shape.resident == 0 || step % 3 == 0 ? kShared : kGlobal, step};
        if (step != 1 && thread.index % 7 == 0) ask(thread, kFloatAdd, word, draw(thread.id()));
        Thread::expect(thread.ballot(mask, holds(thread.index)) == (votes & mask), "a ballot has other votes");
        if (step != 1 && thread.index % 13 == 0) ask(thread, kFloatAdd, word, draw(thread.id()));
        Thread::expect(thread.count(holds(thread.index)) == sum, "a barrier has another sum");
      }
    });
  }
}

TEST_CASE("a collective does without lanes that wait at a barrier") {
  check({2, 1, 40}, [](Thread& thread) {
    if (thread.lane < 4) Thread::expect(thread.ballot(~0U, true) == 15, "a ballot has other votes");
    Thread::expect(thread.count(true) == 40, "a barrier has another sum");
  });
}

TEST_CASE("the simulated machine refuses what the hardware does not allow") {
  const auto fault = [](void (*body)()) { return Grid(1, 2, 0).run(body); };
  CHECK(fault([] { Machine::sync(1); }) == "a lane is not in its own mask");
  CHECK(fault([] { Machine::sync(7); }) == "a mask names a lane that is not there");
  CHECK(fault([] { Machine::shuffle(3, 0U, 2); }) == "a shuffle reads outside its mask");
  CHECK(fault([] { Machine::thread() == 0 ? Machine::count(true) : Machine::ballot(3, true); }) == "deadlock");
}

TEST_SUITE_END();

}  // namespace
}  // namespace ordito::order::simulated
