// What a twin does around its kernel's body, on the simulated machine, with a record of all that its threads ask.
#pragma once

#include "machine.hpp"
#include "order/scheduler.hpp"

namespace ordito::order::simulated {

enum class Space { kGlobal, kShared };

struct Shape {
  u32 blocks;
  u32 resident;  ///< Or 0 for a launch without Work.
  u32 threads;
};

struct Word {
  Space space;
  u32 index;
  u32 bytes = 4;
};

/// A request, and the value that it saw.
struct Access {
  u32 cell;
  u32 bytes;
  Operation operation;
  u64 a, b, answer;
  bool operator==(const Access&) const = default;
};

/// Global memory has the first kWords cells, and then each of the program's blocks has as many. All start as 0.
constexpr u32 kWords = 128;

struct Outcome {
  std::string fault;
  std::vector<u64> cells;
  std::vector<std::vector<Access>> accesses;  ///< By thread.
};

/// What must not change the outcome.
struct Chance {
  u64 seed;
  u64 base, stride;  ///< Of the words of global memory.
  u32 traits;
};

/// A thread, as a kernel's body sees it.
class Thread {
 public:
  Thread(const Chance& chance, Outcome& outcome) : chance_(chance), outcome_(outcome) {}

  u32 block = Machine::block();
  u32 index = Machine::thread();
  const u32 lane = index % 32;
  bool has_acted = false;
  bool tries = false;
  [[nodiscard]] u32 id() const { return block * Machine::threads() + index; }

  static void expect(bool holds, const char* fault) {
    if (!holds) Machine::grid().fail(fault);
  }

  /// A body with kSkipsIdle asks this before its first effect.
  bool may_act() {
    has_acted = true;
    return !tries;
  }

  u64 atomic(Operation operation, Word word, u64 a = 0, u64 b = 0, u32 marks = 0) {
    const u64 bits = ~u64{0} >> (64 - 8 * word.bytes);
    const u64 address = word.space == Space::kShared ? 8 * word.index : chance_.base + chance_.stride * word.index;
    const u32 call = kRequest | marks | operation << kOperationShift | Machine::lowest(word.bytes) << kSizeShift;
    const u64 value = stop(call, address, a & bits, b & bits).value;
    const u64 answer = operation == kFloatSum ? 0 : value & bits;
    outcome_.accesses[id()].push_back({cell(word), word.bytes, operation, a & bits, b & bits, answer});
    return answer;
  }

  /// These two are no stops, so they must not race.
  u64 read(Word word) { return Machine::load(&outcome_.cells[cell(word)]); }
  void write(Word word, u64 value) {
    const u64 old = Machine::exchange(&outcome_.cells[cell(word)], value);
    outcome_.accesses[id()].push_back({cell(word), word.bytes, kExchange, value, 0, old});
  }

  static u64 join(u32 place) { return stop(kJoin, 0, place, 0).value; }

  void barrier() { static_cast<void>(arrive(false)); }
  u32 count(bool holds) {
    const u64 sum = arrive(holds);
    return sum == kWholeBlock ? Machine::count(holds) : static_cast<u32>(sum);
  }

  u32 ballot(u32 mask, bool holds) {
    const bool are_there = Machine::grid().are_together(Grid::kBallot, mask & lanes_);
    return Machine::ballot(mask & (are_there ? lanes_ : stop(kCollective, 0, mask, 0).live), holds);
  }

  void run(const std::function<void(Thread&)>& body, Work* work, u32 blocks, u64* finished, u64 number) {
    lanes_ = Scheduler<Machine>().begin(work, blocks, finished, number);
    Machine::count(false);
    for (u64 item = 0; block != kNoBlock; block = static_cast<u32>(item)) {
      has_acted = false;
      if ((item & kIdle) == 0) body(*this);
      expect(*finished == 0, "the host was told too early");
      item = stop(kEnd, 0, block, has_acted ? 1 : 0).value;
      tries = (item & kTries) != 0;
      if ((chance_.traits & kSkipsIdle) != 0) index = item % kTries >> kThreadShift;
    }
  }

 private:
  [[nodiscard]] u32 cell(Word word) const {
    return word.index + (word.space == Space::kShared ? (block + 1) * kWords : 0);
  }

  static Reply stop(u32 call, u64 address, u64 a, u64 b) {
    Reply reply{a, 0, call};
    while (reply.again != kGo) reply = Scheduler<Machine>().stop(reply.again, address, reply.value, b);
    return reply;
  }

  u64 arrive(bool holds) {
    if (!Machine::grid().are_together(Grid::kBarrierSite, lanes_)) return stop(kBarrier, 0, holds, 0).value;
    const u32 there = Machine::count(true);
    return there == Machine::threads() ? kWholeBlock : stop(kCounted, 0, holds, there).value;
  }

  const Chance& chance_;
  Outcome& outcome_;
  u32 lanes_ = 0;
};

/// All launches have the same Work, as the last has left it.
inline Outcome launch(Shape shape, const Chance& chance, const std::function<void(Thread&)>& body) {
  static auto work = std::make_unique<Work>();
  static u64 number = 0;
  const bool has_work = shape.resident != 0;
  const u32 resident = has_work ? shape.resident : shape.blocks;
  Outcome outcome;
  outcome.cells.resize(size_t{shape.blocks + 1} * kWords);
  outcome.accesses.resize(size_t{shape.blocks} * shape.threads);
  std::vector<const Thread*> threads(size_t{resident} * shape.threads);
  const auto place = [&] { return Machine::block() * shape.threads + Machine::thread(); };
  Machine::known = chance.traits;
  Machine::word_at = [&](u64 address) -> u64& {
    if (address == Machine::kDrawn) return work->drawn;
    if (Machine::is_shared(address))
      return outcome.cells.at(size_t{threads[place()]->block + 1} * kWords + address / 8);
    return outcome.cells.at((address - chance.base) / chance.stride);
  };
  u64 finished = 0;
  ++number;
  outcome.fault = Grid(resident, shape.threads, chance.seed).run([&] {
    Thread thread(chance, outcome);
    threads[place()] = &thread;
    thread.run(body, has_work ? work.get() : nullptr, shape.blocks, &finished, number);
  });
  Machine::word_at = nullptr;
  if (outcome.fault.empty() && has_work && finished != number) outcome.fault = "the host was not told";
  if (!outcome.fault.empty()) work = std::make_unique<Work>();
  return outcome;
}

}  // namespace ordito::order::simulated
