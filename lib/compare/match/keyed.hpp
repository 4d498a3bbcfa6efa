#pragma once

#include <numeric>

#include "compare/fields.hpp"

namespace ordito::compare {

struct Keyed {
  std::uint32_t key;
  Row row;
};

/// Those with equal keys keep their order. It goes digit by digit, which takes a fraction of a comparing sort's time.
inline void sort_by_key(std::vector<Keyed>& items) {
  constexpr int kDigitBits = 11;
  std::vector<Keyed> sorted(items.size());
  for (int shift = 0; shift < 32; shift += kDigitBits) {
    std::array<Row, 1 << kDigitBits> places{};
    const auto place_of = [&](Keyed item) -> Row& { return places[(item.key >> shift) % places.size()]; };
    for (const Keyed item : items) ++place_of(item);
    std::exclusive_scan(places.begin(), places.end(), places.begin(), Row{0});
    for (const Keyed item : items) sorted[place_of(item)++] = item;
    items.swap(sorted);
  }
}

}  // namespace ordito::compare
