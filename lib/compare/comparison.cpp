#include "compare/comparison.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"

namespace ordito::compare {
namespace {

double excess_of(const Comparison& part) { return part.restructured ? HUGE_VAL : part.spread.excess; }

void put_under(const std::string& name, Comparison& part) {
  const std::string prefix = excerpt(name, 200) + ": ";
  for (PartDifference& inner : part.parts) inner.name.insert(0, name + ": ");
  if (part.parts.empty() && part.kind > Kind::metadata)
    part.parts.push_back({name, part.kind, part.first, part.spread.absolute, excess_of(part)});
  for (std::string* place : {&part.first, &part.spread.first, &part.spread.first_beyond}) {
    if (!place->empty()) place->insert(0, prefix);
  }
  for (std::string& note : part.notes) note.insert(0, prefix);
  part.spread.name_need(name);
}

template <class Matches>
Tolerance narrowed(Tolerance tolerance, const Matches& matches) {
  Limits own;
  for (const NamedLimits& each : tolerance.named) {
    if (!matches(each.glob)) continue;
    if (each.absolute) own.absolute = each.absolute;
    if (each.relative) own.relative = each.relative;
    if (each.ulps) own.ulps = each.ulps;
  }
  if (own.is_given()) static_cast<Limits&>(tolerance) = own;
  return tolerance;
}

}  // namespace

bool names_file(const std::string& glob, const std::string& path) {
  return glob.find_first_of("./*?[") == std::string::npos ? glob == fs::path(path).filename()
                                                          : glob == path || matches_glob(glob, path);
}

bool names_field(const std::string& glob, const std::string& name) {
  std::string steps = name;
  std::ranges::replace_if(
      steps, [](char c) { return std::string_view(".@[]'").find(c) != std::string_view::npos; }, '/');
  return !name.empty() &&
         (glob == trimmed(name) || glob == name || matches_glob(glob, name) || matches_glob(glob, steps));
}

Tolerance Tolerance::for_file(const std::string& name) const {
  return narrowed(*this, [&](const std::string& glob) { return names_file(glob, name); });
}

Tolerance Tolerance::for_field(const std::string& name) const {
  return narrowed(*this, [&](const std::string& glob) { return names_field(glob, name); });
}

bool Tolerance::is_apart(const std::string& name) const {
  return std::ranges::any_of(apart, [&](const std::string& glob) { return names_field(glob, name); });
}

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
  largest_value = std::max(largest_value, later.largest_value);
  for (const auto& [name, gap] : later.needs) note_need(name, gap);
  excess = std::max(excess, later.excess);
  for (std::size_t i = 0; i < later.moved.size(); ++i) note_moved(later.moved[i], later.moved_by[i]);
}

void Spread::note_need(const std::string& name, double absolute_gap) {
  if (needs.size() <= kMostNames || needs.contains(name)) needs[name] = std::max(needs[name], absolute_gap);
}

void Spread::name_need(const std::string& name) {
  if (auto unnamed = needs.extract("")) note_need(name, unnamed.mapped());
}

bool Spread::has_moved_positions() const {
  return std::ranges::any_of(moved, [](const std::string& name) { return name == "x" || name == "y" || name == "z"; });
}

void Spread::note_moved(const std::string& property, double by) {
  auto i = static_cast<std::size_t>(std::ranges::find(moved, property) - moved.begin());
  if (i == moved.size() && i < kMostNames) {
    moved.emplace_back();
    moved_by.push_back(0);
  }
  i = std::min(i, kMostNames - 1);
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

Comparison sum_of(std::vector<std::pair<std::string, Comparison*>> parts, First first) {
  constexpr std::size_t kMostNotes = 100;
  std::ranges::stable_sort(parts, std::greater{}, [&](const auto& part) {
    return std::pair(part.second->kind, first == First::largest ? excess_of(*part.second) : 0);
  });
  Comparison whole;
  for (const auto& [name, found] : parts) {
    Comparison part = std::move(*found);
    if (!name.empty()) put_under(name, part);
    if (whole.first.empty()) {
      whole.first = part.first;
      whole.distance = part.distance;
    } else if (name.empty() && part.kind > Kind::metadata) {
      whole.notes.insert(whole.notes.begin(), part.first);
    }
    whole.kind = graver(whole.kind, part.kind);
    whole.reordered = whole.reordered || part.reordered;
    whole.restructured = whole.restructured || part.restructured;
    whole.may_be_appearance = whole.may_be_appearance || part.may_be_appearance;
    whole.spread.add(part.spread);
    whole.moved_rows.merge(part.moved_rows);
    for (const auto& [counted, number] : part.counts) whole.count(counted, number);
    if (whole.notes.size() < kMostNotes) whole.notes.insert(whole.notes.end(), part.notes.begin(), part.notes.end());
    whole.parts.insert(whole.parts.end(), part.parts.begin(), part.parts.end());
    if (!whole.heat) whole.heat = std::move(part.heat);
    if (!whole.pixel_map) whole.pixel_map = std::move(part.pixel_map);
  }
  std::ranges::stable_sort(whole.parts, std::greater{},
                           [](const PartDifference& part) { return std::pair(part.kind, part.excess); });
  return whole;
}

}  // namespace ordito::compare
