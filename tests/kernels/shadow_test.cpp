// The shadow of the preset `atomics`, and the accumulator, on the host's threads against MPFR.
#include "atomics/shadow.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <cfenv>
#include <ordito/exact/accumulator.hpp>

#include "harness.hpp"

namespace {

using namespace harness;
using namespace ordito::atomics;

/// The table is so small that pages collide.
class HostShadow {
 public:
  explicit HostShadow(std::size_t words) : pool_(words, kUnused) {
    shadow.table = table_.data();
    shadow.mask = table_.size() - 1;
    shadow.list = list_.data();
    shadow.pool = pool_.data();
    shadow.capacity = words;
  }

  /// What pieces.cu does.
  template <class T>
  void add(T* word, T term) {
    const auto address = reinterpret_cast<u64>(word);
    const u32 type = sizeof(T) == 8 ? kDouble : kFloat;
    double x = settled(term);
    if (may_overflow_sums(x) && is_finite(x)) shadow.keep(address, type, std::exchange(x, 0));
    const u64 high = shadow.high_of(address, type);
    if (high == 0) return;
    const double old = add_atomically(high, x);
    if (const double error = rounding_error(old, x, old + x); is_lost(error)) shadow.keep(address, type, error);
  }

  /// Says whether the pool is then as new.
  bool round() {
    for (const u32 entry : std::span(list_).first(shadow.pages)) {
      const auto type = static_cast<u32>(table_[entry].key & 3);
      for (u32 slot = 0; slot < slots_of(type); ++slot)
        with_type(type, [&]<class T>(T) { Shadow::round<T>(table_[entry], slot); });
    }
    return std::ranges::count(pool_, kUnused) == std::ssize(pool_);
  }

  Shadow shadow{};

 private:
  std::array<Page, 16> table_{};
  std::array<u32, 16> list_{};
  std::vector<u64> pool_;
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
    HostShadow host(1 << 20);
    problem.add_all([&](i32 word, T x) { host.add(&sums[word], x); });
    CHECK(host.round());
    CHECK(problem.is_right(sums));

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
  HostShadow host(1 << 16);
  for (const float x : {1e30F, 2.0F, 1e-30F, -1e30F}) host.add(&words[0], x);
  host.add(&words[2], -0.0F);
  host.shadow.before_access(reinterpret_cast<u64>(&words[1]), 4);
  CHECK(host.shadow.rounded_early == 0);
  host.shadow.before_access(reinterpret_cast<u64>(words.data()), 8);
  CHECK((words[0] == 3 && host.shadow.rounded_early == 1));
  words[0] = 10;
  host.add(&words[0], 1.0F);
  CHECK(host.round());
  CHECK(bits(words) == bits(std::array{11.0F, -0.0F, 0.0F, 5.0F}));
}

TEST_CASE("a shadow that is used up says so") {
  std::vector<float> words(100'000);
  HostShadow host(10'000);
  for (float& word : words) host.add(&word, 1.0F);
  CHECK(host.shadow.is_full == 1);
}
