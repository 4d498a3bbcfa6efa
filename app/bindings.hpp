// Ties a setting to its place in a feature's options. The value that the place starts with is the default.
#pragma once

#include <algorithm>

#include "base/names.hpp"
#include "base/seed.hpp"
#include "settings.hpp"

namespace ordito::app {

/// `parse` turns text into a value, or throws. `show` is its inverse, for the default; an optional has none.
template <class T, class Parse, class Show>
[[nodiscard]] Binding parsed_into(T& place, Parse parse, Show show) {
  return {[&place, parse](const std::string& text) { place = parse(text); }, {show(place)}};
}

template <class T, class Parse>
[[nodiscard]] Binding parsed_into(std::optional<T>& place, Parse parse) {
  return {[&place, parse](const std::string& text) { place = parse(text); }};
}

template <class T, class Parse>
[[nodiscard]] Binding parsed_into(std::vector<T>& place, Parse parse) {
  return {[&place, parse](const std::string& text) { place.emplace_back(parse(text)); }};
}

[[nodiscard]] inline Binding into(std::string& place) {
  return {[&place](const std::string& text) { place = text; }, place.empty() ? Values{} : Values{place}};
}

[[nodiscard]] inline Binding into(Values& place) { return parsed_into(place, std::identity{}); }

[[nodiscard]] inline Binding into(bool& place) {
  return {[&place](const std::string& text) { place = to_truth(text); }};
}

template <class Place>
[[nodiscard]] Binding count_into(Place& place, std::uint64_t least, std::uint64_t most) {
  const auto parse = [=](const std::string& text) { return to_count(text, least, most); };
  if constexpr (std::is_integral_v<Place>) {
    return parsed_into(place, parse, [](Place count) { return std::to_string(count); });
  } else {
    return parsed_into(place, parse);
  }
}

[[nodiscard]] inline Binding size_into(std::optional<double>& place) { return parsed_into(place, to_size); }

[[nodiscard]] inline Binding seed_into(Seed& place, std::uint64_t most) {
  return parsed_into(
      place, [most](const std::string& text) { return Seed{to_seed(text, most)}; },
      [](Seed seed) { return seed.value ? std::to_string(*seed.value) : "-1"; });
}

template <Named Enum>
[[nodiscard]] Enum to_one_of(const std::string& text, const std::vector<Enum>& choices) {
  Values names(choices.size());
  std::transform(choices.begin(), choices.end(), names.begin(), name_of<Enum>);
  return choices[static_cast<std::size_t>(std::find(names.begin(), names.end(), to_choice(text, names)) -
                                          names.begin())];
}

template <Named Enum>
[[nodiscard]] Enum to_enum(const std::string& text) {
  std::vector<Enum> all;
  while (all.size() < names_of(Enum{}).size()) all.push_back(static_cast<Enum>(all.size()));
  return to_one_of(text, all);
}

template <Named Enum>
[[nodiscard]] Binding into(Enum& place) {
  return parsed_into(place, to_enum<Enum>, name_of<Enum>);
}

}  // namespace ordito::app
