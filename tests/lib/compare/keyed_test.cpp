#include "compare/match/keyed.hpp"

#include <doctest/doctest.h>

#include <random>

TEST_CASE("rows are sorted by every bit of their keys, and those with equal keys keep their order") {
  using ordito::compare::Keyed;
  std::mt19937 random(3);
  for (const std::uint32_t count : {0, 1, 5000}) {
    for (const std::uint32_t mask : {0xffffffffU, 0x80200401U}) {
      std::vector<Keyed> items(count);
      for (std::uint32_t row = 0; row < count; ++row) items[row] = {static_cast<std::uint32_t>(random()) & mask, row};
      std::vector<Keyed> expected = items;
      std::ranges::stable_sort(expected, {}, &Keyed::key);
      sort_by_key(items);
      CHECK(std::ranges::equal(items, expected, {}, &Keyed::row, &Keyed::row));
    }
  }
}
