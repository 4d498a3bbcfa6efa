#include "compare/comparison.hpp"

#include <algorithm>

namespace ordito::compare {

Kind graver(Kind a, Kind b) {
  if (std::min(a, b) == Kind::reordered && std::max(a, b) == Kind::noise) return Kind::reordered_noise;
  return std::max(a, b);
}

void Spread::add(const Spread& later) {
  compared += later.compared;
  differing += later.differing;
  beyond += later.beyond;
  unbridgeable += later.unbridgeable;
  absolute = std::max(absolute, later.absolute);
  relative = std::max(relative, later.relative);
  ulps = std::max(ulps, later.ulps);
  if (first.empty()) first = later.first;
  if (first_beyond.empty()) first_beyond = later.first_beyond;
  least_scale = std::min(least_scale, later.least_scale);
  excess = std::max(excess, later.excess);
  for (std::size_t i = 0; i < later.moved.size(); ++i) note_moved(later.moved[i], later.moved_by[i]);
}

void Spread::note_moved(const std::string& property, double by) {
  constexpr std::size_t kMost = 12;
  auto i = static_cast<std::size_t>(std::ranges::find(moved, property) - moved.begin());
  if (i == moved.size() && i < kMost) {
    moved.emplace_back();
    moved_by.push_back(0);
  }
  i = std::min(i, kMost - 1);
  if (by <= moved_by[i]) return;
  for (moved[i] = property, moved_by[i] = by; i > 0 && moved_by[i - 1] < by; --i) {
    std::swap(moved[i - 1], moved[i]);
    std::swap(moved_by[i - 1], moved_by[i]);
  }
}

void Comparison::reorder(const std::string& place) {
  reordered = true;
  if (first.empty()) first = place;
}

void Comparison::restructure(const std::string& note) {
  if (!restructured) first = note;
  if (restructured) notes.push_back(note);
  restructured = true;
}

void Comparison::count(const std::string& name, std::uint64_t number) {
  if (number > 0) counts[name] += number;
}

void Comparison::conclude() {
  if (!restructured && spread.beyond > 0) {
    if (reordered) notes.push_back("the order differs too: " + first);
    first = spread.first_beyond;
  }
  if (first.empty()) first = spread.first;
  kind = graver(reordered ? Kind::reordered : Kind::metadata, spread.differing > 0 ? Kind::noise : Kind::metadata);
  if (restructured || spread.beyond > 0) kind = Kind::changed;
}

}  // namespace ordito::compare
