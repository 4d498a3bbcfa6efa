// Parts of the GPU's group sums that the simulated device does not use.
#include "primitives/group_sums.hpp"

#include "harness.hpp"
#include "primitives/split.hpp"

namespace {

using namespace harness;
using namespace ordito::kernels;

TEST_CASE("split floats add up to their exact sum") {
  Random random(1);
  for (unsigned top = 0; top < 251; ++top) {
    for (const unsigned span : {0U, 20U, 60U}) {
      const Split split(top << 23 | 0x7fffff);
      std::vector<float> terms;
      std::vector<double> parts;
      std::array<i32, 2> sums{};
      for (int i = 0; i < Split::kMostTerms; ++i) {
        const float x = random_float(random, top - std::min(top, span), top);
        const Split::Parts each = split(terms.emplace_back(span == 0 ? std::abs(x) : x));
        sums = {sums[0] + each.high, sums[1] + each.low};
        parts.insert(parts.end(), {each.rest, -terms.back()});
        if (span <= 20 && top > 43) CHECK(each.rest == 0);
      }
      parts.push_back(split.joined(sums[0], sums[1]));
      CHECK((split.is_possible() && reference::sum<double>(parts) == 0));
    }
  }
  CHECK(!Split(std::bit_cast<u32>(2e38F)).is_possible());
}

TEST_CASE("groups share a few FloatSums, and say when those run out") {
  constexpr u32 kGroups = 5000;
  constexpr u32 kRests = 400;
  std::vector<ordito::kernels::Word> words(kGroups);
  std::vector<std::uint8_t> used(kGroups);
  std::vector<FloatSum> rests(kRests);
  std::vector<u32> owners(kRests);
  i32 ran_out = 0;
  const GroupMemory memory{words.data(), used.data(), rests.data(), owners.data(), kRests, &ran_out};
  const GroupSums sums{&memory, Window(127, 1), WordKind::float64};
  for (const u32 every : {20, 5, 20}) {
    ran_out = 0;
    for (const float large : {1e30F, 0.0F, -1e30F}) {
      for (u32 slot = 0; slot < kGroups; slot += every)
        sums.add(Terms<1>{{slot}, {large == 0 ? static_cast<float>(slot) : large}});
    }
    u32 wrong = 0;
    for (u32 slot = 0; slot < kGroups; ++slot)
      wrong += sums.take(slot, sums.peek(slot)) == static_cast<float>(slot % every == 0 ? slot : 0) ? 0 : 1;
    CHECK((ran_out != 0) == (every == 5));
    CHECK((wrong == 0 || ran_out != 0));
    CHECK(std::ranges::count(owners, 0) == kRests);
  }
}

}  // namespace
