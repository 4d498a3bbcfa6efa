// The shadow of the preset `atomics`, and the accumulator, on the host's threads against MPFR.
#include "sums/shadow.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <cfenv>
#include <ordito/exact/accumulator.hpp>

#include "harness.hpp"
#include "sums/wide_word.hpp"

namespace {

using namespace harness;
using namespace ordito::atomics;

/// The host gives it no more than its first chunks.
class HostShadow {
 public:
  explicit HostShadow(u64 chunks) : memory_((chunks + 1) * kChunkBytes) {
    shadow->first = {divide_up(reinterpret_cast<u64>(memory_.data()), kChunkBytes) * kChunkBytes,
                     chunks * kBlocksOfChunk};
    shadow->supply = &supply_;
  }

  template <class T>
  void add(T* word, T term) {
    shadow->add(0, 1, reinterpret_cast<u64>(word), sizeof(T) == 8 ? kDouble : kFloat, settled(term));
  }

  /// What rounding.cu does.
  template <class T>
  void round() {
    for (Page& entry : shadow->table) {
      if (std::exchange(entry.mark, 0) == 0) continue;
      for (const Page* page = &entry; page != nullptr && page->tag != 0; page = at<Page>(page->next)) {
        CHECK(key_of(page->tag, &entry - shadow->table) == header_of(page->cells).key);
        for (u32 slot = 0; slot < kCells; ++slot)
          Shadow::round<T>(header_of(page->cells), slot, std::exchange(at<u64>(page->cells)[slot], kUnused));
      }
    }
  }

  std::unique_ptr<Shadow> shadow = std::make_unique<Shadow>();

 private:
  std::vector<char> memory_;
  Supply supply_{};
};

/// The old values come first. Every other term cancels an earlier one, and a few are not finite.
template <class T>
struct Problem {
  static constexpr std::size_t kWords = 9000;

  explicit Problem(int span) {
    Random random(span);
    for (std::size_t i = 0; i < 8 * kWords; ++i) {
      const int exponent = std::numeric_limits<T>::max_exponent - 63 - static_cast<int>(random() % span);
      const bool cancels = i > kWords && i % 2 == 0;
      values.push_back(cancels ? -values[i - kWords / 2]
                               : std::ldexp(static_cast<T>(static_cast<i64>(random())), exponent - 1));
      index.push_back(cancels ? index[i - kWords / 2] : static_cast<i32>(i < kWords ? i : random() % kWords));
      if (random() % 500 == 0) values.back() = std::array<T, 3>{INFINITY, -INFINITY, NAN}[random() % 3];
    }
    // A word that gets no term at all would keep a -0.
    values.resize(values.size() + kWords);
    for (std::size_t word = 0; word < kWords; ++word) index.push_back(static_cast<i32>(word));
    right = reference::scatter<T>(values, index, kWords);
  }

  template <class Add>
  void add_all(const Add& add) const {
    on_threads(4, [&] { tbb::parallel_for(kWords, values.size(), [&](std::size_t i) { add(index[i], values[i]); }); });
  }

  [[nodiscard]] std::vector<T> old() const { return {values.begin(), values.begin() + kWords}; }
  [[nodiscard]] bool is_right(const std::vector<T>& sums) const {
    return std::ranges::equal(std::as_bytes(std::span(sums)), std::as_bytes(std::span(right)));
  }

  std::vector<T> values, right;
  std::vector<i32> index;
};

}  // namespace

TEST_CASE_TEMPLATE("a shadow and an accumulator give the exact sums", T, float, double) {
  for (const int span : {4, 60, 2 * std::numeric_limits<T>::max_exponent + 40}) {
    const Problem<T> problem(span);
    std::vector<T> sums = problem.old();
    HostShadow host(8);
    for (int launch = 0; launch < 2; ++launch) {
      std::ranges::copy(problem.old(), sums.begin());
      problem.add_all([&](i32 word, T x) { host.add(&sums[word], x); });
      host.round<T>();
      CHECK((problem.is_right(sums) && host.shadow->ran_out == 0));
    }

    using Sums = ordito::exact::Accumulator<T>;
    std::vector<u64> memory(Sums::bytes(sums.size()) / 8 + 1);
    const Sums exact(memory.data(), sums.size());
    sums = problem.old();
    problem.add_all([&](i32 word, T x) { exact.add(word, x); });
    std::fesetround(FE_UPWARD);
    exact.round(sums.data(), true);
    std::fesetround(FE_TONEAREST);
    CHECK(problem.is_right(sums));
    CHECK(std::ranges::count(memory, 0) == std::ssize(memory));
  }
}

TEST_CASE("a plain access finds its word's sum in place, and other words keep their bits") {
  alignas(16) std::array words{1.0F, -0.0F, -0.0F, 5.0F};
  HostShadow host(1);
  for (const float x : {1e30F, 2.0F, 1e-30F, -1e30F}) host.add(&words[0], x);
  host.add(&words[2], -0.0F);
  host.shadow->before_access<float>(0, reinterpret_cast<u64>(&words[1]), 4, kFloat);
  CHECK(host.shadow->rounded_early == 0);
  host.shadow->before_access<float>(0, reinterpret_cast<u64>(words.data()), 8, kFloat);
  CHECK((words[0] == 3 && host.shadow->rounded_early == 1));
  words[0] = 10;
  host.add(&words[0], 1.0F);
  host.round<float>();
  CHECK(bits(words) == bits(std::array{11.0F, -0.0F, 0.0F, 5.0F}));
}

TEST_CASE("bytes that lie in two pages find the sums of both, and only their own") {
  std::vector<float> words(std::size_t{3} * kCells);
  float* const second = at<float>(divide_up(reinterpret_cast<u64>(&words[4]), 4 * kCells) * 4 * kCells);
  HostShadow host(1);
  for (const int k : {-3, -1, 0, 2}) host.add(second + k, 1.0F);
  const auto key = [&](int k) { return reinterpret_cast<u64>(second + k); };
  CHECK((!host.shadow->may_have_sums(key(-2), 4, kFloat, false) &&
         !host.shadow->may_have_sums(key(3), 64, kFloat, false)));
  CHECK(
      (host.shadow->may_have_sums(key(1), 8, kFloat, false) && host.shadow->may_have_sums(key(-2), 16, kFloat, false)));
  CHECK(host.shadow->may_have_sums(key(-1), 8, kFloat, true));
  host.shadow->before_access<float>(0, key(-2), 16, kFloat);
  CHECK(host.shadow->may_have_sums(key(-1), 4, kFloat, true));  // Another thread must wait for the word.
  CHECK(std::ranges::equal(std::span(second - 3, 6), std::array{0, 0, 1, 1, 0, 0}));
}

TEST_CASE("a wide word has the exact sum since its last store, whatever its long sum held before") {
  constexpr std::size_t kWords = Problem<float>::kWords;
  struct Memory {
    Tenant tenant{kNoSlot, 1};
    std::array<u64, kWords> words;
  };
  const auto memory = std::make_unique<Memory>();
  HostShadow host(1);
  for (const int span : {4, 60, 300}) {
    const Problem<float> problem(span);
    for (std::size_t i = 0; i < kWords; ++i) memory->words[i] = kStored | bit_cast<u32>(problem.values[i]);
    problem.add_all([&](i32 word, float x) {
      WideWord(&memory->words[word]).add(*host.shadow, memory->tenant, sizeof(Memory), 5, x);
    });
    std::vector<float> sums;
    for (u64& word : memory->words) sums.push_back(WideWord(&word).value());
    CHECK(problem.is_right(sums));
  }
  CHECK((std::ranges::count(host.shadow->slots, 1U) == 1 && host.shadow->slots[memory->tenant.slot] == 1));
}

TEST_CASE("a shadow that is used up says so, and loses no term") {
  std::vector<float> words(std::size_t{100} * kCells);
  HostShadow host(1);
  for (float& word : words) host.add(&word, 1.0F);
  host.round<float>();
  CHECK((host.shadow->ran_out == 1 && std::ranges::count(words, 1.0F) == std::ssize(words)));
}

TEST_CASE("pages with one entry of the table keep their sums apart") {
  constexpr std::size_t kApart = std::size_t{kEntries} * kCells;
  const auto words = std::make_unique_for_overwrite<float[]>(2 * kApart + 1);  // NOLINT(*-avoid-c-arrays)
  HostShadow host(1);
  for (int i = 0; i < 3; ++i) words[i * kApart] = 0;
  for (int i = 0; i < 9; ++i) host.add(&words[i % 3 * kApart], static_cast<float>(i));
  host.round<float>();
  CHECK((words[0] == 9 && words[kApart] == 12 && words[2 * kApart] == 15));
}
