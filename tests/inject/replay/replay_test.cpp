// The logic of a trace, with the host standing in for a GPU and functions for its kernels.
#include "replay/replay.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <numeric>
#include <random>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "cuda/cubin.hpp"
#include "replay/schedule.hpp"

namespace ordito::replay {
namespace {

class Host final : public Machine {
 public:
  Digests digest(std::span<const Span> pages, const Targets& targets) override {
    const auto [low, high] = bounds_of(targets);
    Digests digests(pages.size());
    for (std::size_t i = 0; i < kLanes * pages.size(); ++i)
      digests[i / kLanes] += digest_share(pages[i / kLanes], i % kLanes, kLanes, targets, low, high);
    return digests;
  }

  void move(std::span<const Move> moves) override {
    for (std::size_t i = 0; i < kLanes * moves.size(); ++i) move_share(moves[i / kLanes], i % kLanes, kLanes);
    moved += moves.size();
  }

  void read(Span span, char* into) override { std::memcpy(into, at<char>(span.address), span.bytes); }

  Digests repeat(std::span<const Move> moves, const Launch& launch, std::size_t times,
                 const std::function<void()>& /*when_stuck*/) override {
    Digests digests;
    for (std::size_t i = 0; i < times; ++i) {
      move(moves);
      launch();
      for (const Move& each : moves) digests.push_back(digest(std::array{Span{each.to, each.bytes}}, {})[0]);
    }
    return digests;
  }

  Span allocate(u64 /*least*/, u64 wanted) override {
    if (is_full) throw Obstacle("full");
    return {reinterpret_cast<u64>(chunks_.emplace_back(wanted).data()), wanted};
  }

  void release(Span /*span*/) override {}

  std::size_t moved = 0;
  bool is_full = false;

 private:
  static constexpr unsigned kLanes = 3;

  std::list<std::vector<char>> chunks_;
};

Span span_of(const auto& values) { return {reinterpret_cast<u64>(values.data()), std::span(values).size_bytes()}; }

struct Program {
  Finding trace(const Launch& kernel, const std::vector<u64>& arguments = {}, Span workspace = {}) {
    snapshot.take(map.view_from(0, nullptr), arguments);
    kernel();
    return replay(host, snapshot, kernel, {64, 10}, workspace);
  }

  Host host;
  MemoryMap map;
  Snapshot snapshot{host};
  std::mt19937 random{7};
};

constexpr std::size_t kPageWords = kPageBytes / 4;

TEST_CASE_FIXTURE(Program, "replays leave the result of one launch, in pages of any size and alignment") {
  std::vector<char> bytes(3 * kPageBytes + 77);
  map.add({{span_of(bytes).address + 3, 5}, Memory::device});
  map.add({{span_of(bytes).address + 8, bytes.size() - 8}, Memory::device});
  std::vector<char> expected = bytes;
  for (int step = 0; step < 10; ++step) {
    const std::array<std::size_t, 3> places{3 + random() % 5, 8 + random() % (bytes.size() - 8), bytes.size() - 1};
    const auto kernel = [&](std::vector<char>& memory) {
      for (const std::size_t place : places) ++memory[place];
    };
    kernel(expected);
    const Finding finding = trace([&] { kernel(bytes); });
    CHECK((finding.replays == 64 && !finding.difference && bytes == expected));
  }
}

TEST_CASE_FIXTURE(Program, "a few words of a workspace are scratch, but not sums there, and not the word after it") {
  std::vector<std::uint32_t> words(3 * kPageWords);
  map.add({span_of(words), Memory::device});
  const Span workspace{span_of(words).address + 40, 4 * kPageWords};
  const auto varies = [&](std::size_t place, std::uint32_t base, std::uint32_t range) {
    const auto kernel = [&] {
      words[12] = random();
      words[place] = base + random() % range;
    };
    return trace(kernel, {}, workspace).difference.has_value();
  };
  CHECK_FALSE(varies(kPageWords + 9, 0, 1000));
  CHECK(varies(kPageWords + 10, 0, 1000));
  CHECK(varies(2 * kPageWords, 0, 2));
  CHECK(varies(12, std::bit_cast<std::uint32_t>(1.0F), 4));
  words[13] = std::bit_cast<std::uint32_t>(1.0F);  // With this beside it, a count looks like the end of a double.
  CHECK_FALSE(varies(12, 0, 1000));
  CHECK(varies(12, 1U << 30, 1000));
}

TEST_CASE_FIXTURE(Program,
                  "a twin may be as far from its kernel as rounding, or as that is from itself, and no further") {
  constexpr unsigned kFloats = 1 << 2;
  std::vector<float> sums(2 * kPageWords, 1);
  map.add({span_of(sums), Memory::device});
  const auto gap_of = [&](float twins, const Original& original, std::size_t place = 5) {
    sums[5] = sums[place] = 1;
    snapshot.take(map.view_from(0, nullptr), {});
    const Launch twin = [&] { sums[place] += twins; };
    twin();
    const Finding finding = replay(host, snapshot, twin, {4, 10}, {}, &original);
    CHECK((sums[place] == 1 + twins && (place == 5 || sums[5] == 1)));
    return finding.gap;
  };
  Original steady{[&] { sums[5] += 299; }, kFloats, kFloats};
  CHECK_FALSE(gap_of(299.001F, steady));
  const Gap third = gap_of(199, steady).value_or(Gap{0, "", 0});
  CHECK((third.words == 1 && third.size == doctest::Approx(1.0 / 3) && third.type == std::string("float32")));
  CHECK(gap_of(299, steady, kPageWords + 5));
  CHECK(gap_of(HUGE_VALF, steady));

  // Rounding in one word is no excuse for another's being wrong.
  for (const float beside : {50.0F, std::bit_cast<float>(7), std::bit_cast<float>(-500)}) {
    sums[6] = std::isnan(beside) ? std::bit_cast<float>(-1) : 0;
    CHECK(gap_of(1e6F, {[&] { sums[5] += 1e6F + 0.1F, sums[6] = beside; }, kFloats, kFloats}));
  }

  const Original drifting{[&] { sums[5] += 299 + static_cast<float>(random() % 3); }, kFloats, kFloats};
  CHECK_FALSE(gap_of(304, drifting));
  CHECK(gap_of(199, drifting));

  steady.measure_roundings = [](const Rerun& /*rerun*/, bool /*fuses*/) { return std::vector<double>{30}; };
  CHECK_FALSE(gap_of(199, steady));
  CHECK(gap_of(99, steady));
  // Its PTX gives one result if products are fused and another if not. That both are far from the kernel's is no
  // excuse.
  steady.measure_roundings = [&](const Rerun& rerun, bool fuses) {
    rerun([&] { sums[5] += fuses ? 99 : 100; });
    return std::vector<double>{0};
  };
  CHECK_FALSE(gap_of(290, steady));
  CHECK(gap_of(99, steady));
  steady.scratch = {{span_of(sums).address + 20, 4}};
  CHECK_FALSE(gap_of(99, steady));
}

TEST_CASE_FIXTURE(Program, "only pages that changed and are not zeros are copied, also after a refusal") {
  std::vector<int> words(8 * kPageWords);
  map.add({span_of(words), Memory::device});
  words[0] = words[kPageWords] = 1;
  host.is_full = true;
  CHECK_THROWS_AS(snapshot.take(map.view_from(0, nullptr), {}), Obstacle);
  host.is_full = false;
  snapshot.take(map.view_from(0, nullptr), {});
  CHECK(host.moved == 2);
  words[1] = 2;
  snapshot.take(map.view_from(0, nullptr), {});
  CHECK(host.moved == 3);
}

TEST_CASE_FIXTURE(Program, "a kernel that writes another page each time varies, and leaves one of them") {
  std::vector<int> words(16 * kPageWords);
  map.add({span_of(words), Memory::device});
  const Finding finding = trace([&] { words[random() % 16 * kPageWords] += 5; });
  CHECK((finding.difference && std::reduce(words.begin(), words.end()) == 5));
}

TEST_CASE_FIXTURE(Program, "a sum that mostly repeats is caught") {
  std::vector<float> sum{0};
  map.add({span_of(sum), Memory::device});
  int launches = 0;
  const Finding finding = trace([&] { sum[0] += ++launches % 30 == 0 ? 1 + 0x1p-23F : 1; });
  REQUIRE(finding.difference);
  CHECK((finding.difference->kind == Kind::noise && finding.difference->words == 1));
  CHECK(finding.difference->size == doctest::Approx(0x1p-23).scale(0));
}

TEST_CASE_FIXTURE(Program, "the host's memory is put back only if the kernel reaches and writes it") {
  std::vector<int> pinned(8 * kMargin);
  const std::span counter = std::span(pinned).subspan(2 * kMargin, 2);
  const std::span buffer = std::span(pinned).subspan(6 * kMargin, 2);
  std::vector<u64> pointers{span_of(counter).address + 4};
  map.add({span_of(pointers), Memory::device});
  map.add({span_of(counter), Memory::pinned});
  map.add({span_of(buffer), Memory::pinned});
  int launches = 0;
  CHECK(!trace([&] { ++counter[1], buffer[0] = ++launches; }).difference);
  CHECK((counter[1] == 1 && buffer[0] == launches));

  // A stale argument leads to a buffer that the host fills once, during the launch or during a replay.
  for (const int when : {1, 9}) {
    launches = 0;
    CHECK(!trace([&] { buffer[1] = ++launches == when ? when : buffer[1]; }, {span_of(buffer).address}).difference);
    CHECK(buffer[1] == when);
  }
  map.share(span_of(counter).address);
  CHECK_THROWS_AS(trace([] {}), Obstacle);
}

TEST_CASE_FIXTURE(Program, "memory is saved if a pointer lies just outside it, or if it is managed") {
  std::vector<int> words{0, 0};
  for (const Memory memory : {Memory::pinned, Memory::managed}) {
    map.add({span_of(words), memory});
    words = {0, 0};
    int clock = 0;
    const Finding finding =
        trace([&] { ++words[0], words[1] = ++clock; }, {memory == Memory::pinned ? span_of(words).address - 400 : 0});
    CHECK((finding.difference && words[0] == 1));
  }
}

TEST_CASE("the map follows mappings, contexts and devices") {
  MemoryMap map;
  const int context = 0;
  map.add({{1000, 100}, Memory::device, 0, &context});
  map.add({{2000, 100}, Memory::closed});
  map.add({{2100, 100}, Memory::closed});
  CHECK((map.find(1099) != nullptr && map.find(1100) == nullptr && map.view_from(0, &context).own.size() == 1));
  map.open({2000, 200}, 1);
  CHECK((map.view_from(1, nullptr).own.size() == 2 && map.view_from(0, &context).others.size() == 2));
  map.remove(Span{2000, 100});
  map.remove_owned_by(&context);
  CHECK((map.find(1000) == nullptr && map.find(2000) == nullptr && map.find(2100) != nullptr));
}

template <class T>
Difference between(const std::vector<T>& a, const std::vector<T>& b) {
  return classify(bytes_of(a), bytes_of(b));
}

TEST_CASE("differences are noise, order or neither") {
  CHECK(between<int>({1, 2, 3, 4}, {3, 2, 1, 4}).kind == Kind::reordered);
  CHECK(between<int>({1000000, 2}, {1000001, 2}).kind == Kind::changed);
  CHECK(between<float>({1, 2}, {1, 2.1F}).kind == Kind::changed);
  CHECK(between<float>({1, 2}, {1, NAN}).kind == Kind::changed);
  CHECK(std::string(between<float>({1e-9F, 8}, {-1e-9F, 8.000001F}).type) == "float32");
  std::vector<double> thirds(40);
  std::ranges::generate(thirds, [n = 0]() mutable { return ++n / 7.0 + 1e-3; });
  std::vector<double> next = thirds;
  for (double& x : next) x = std::nextafter(x, 0);
  CHECK(std::string(between(thirds, next).type) == "float64");
  // 1 and the next, in the upper half of a word.
  CHECK(between<std::uint16_t>({0, 0x3c00}, {0, 0x3c01}).size == doctest::Approx(0x1p-10).epsilon(0.01).scale(0));
}

TEST_CASE("replays thin out but never stop, and extra ones keep to their budget") {
  for (const bool has_budget : {false, true}) {
    Schedule schedule;
    std::vector<u64> replayed;
    for (u64 launch = 1; launch <= 100'000; ++launch) {
      if (schedule.next(0, has_budget) == Schedule::Turn::none) continue;
      replayed.push_back(launch);
      schedule.note_replayed(0);
    }
    if (!has_budget) CHECK(replayed == std::vector<u64>{1, 4, 16, 64, 256, 1024, 4096, 16384, 65536});
    if (has_budget)
      CHECK((replayed.size() < 50 && replayed.back() > 60'000 && schedule.next(1, true) == Schedule::Turn::extra));
  }
  Budget budget(0);
  budget.spend(2);
  CHECK((!budget.allows(10) && budget.allows(30)));
}

#ifdef TEST_CUBIN
TEST_CASE("a cubin tells its variables, and which kernels print, use the heap or set conditions") {
  const Bytes file(TEST_CUBIN);
  const cuda::Cubin cubin = cuda::read_cubin(file.view());
  CHECK(std::ranges::count(cubin.variables, "in_module") == 1);
  CHECK(cubin.variables.size() == 4);
  CHECK((cubin.kernels.at("_Z3sayPKi").prints && !cubin.kernels.at("_Z5countPi").prints));
  CHECK((cubin.kernels.at("_Z8use_heapPPv").uses_heap && !cubin.kernels.at("_Z3sayPKi").uses_heap));
  const cuda::Cubin::Kernel& chooser = cubin.kernels.at("_Z6choosePKyPKi");
  CHECK((chooser.sets_conditions && !chooser.drives_graphs && !cubin.kernels.at("_Z3sayPKi").sets_conditions));
  for (std::size_t size = 0; size < file.view().size(); size += 97)
    CHECK(cuda::read_cubin(file.view().substr(0, size)).variables.size() <= 4);
}
#endif

}  // namespace
}  // namespace ordito::replay
