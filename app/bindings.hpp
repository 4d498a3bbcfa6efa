// Ties a setting to its place in a feature's options. The value that the place starts with is the default.
#pragma once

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
[[nodiscard]] Binding parsed_into(std::vector<T>& place, const Parse& parse) {
  return {[&place, parse](const std::string& text) { place.emplace_back(parse(text)); }};
}

[[nodiscard]] inline Binding into(std::string& place) {
  return {[&place](const std::string& text) { place = text; }, place.empty() ? Values{} : Values{place}};
}

[[nodiscard]] inline Binding into(Values& place) { return parsed_into(place, std::identity{}); }

/// `check` throws on a bad one.
[[nodiscard]] inline Binding checked_into(Values& place, void (*check)(const std::string&)) {
  return {[&place, check](const std::string& text) {
    check(text);
    place.push_back(text);
  }};
}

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

[[nodiscard]] inline Binding offering(Values choices, Binding binding) {
  binding.choices = std::move(choices);
  return binding;
}

template <Named Enum>
[[nodiscard]] Values all_names(const Values& more = {}) {
  const auto names = names_of(Enum{});
  Values all(names.begin(), names.end());
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

template <Named Enum>
[[nodiscard]] Enum to_enum(const std::string& text) {
  return value_named<Enum>(to_choice(text, all_names<Enum>())).value_or(Enum{});
}

template <Named Enum>
[[nodiscard]] Binding into(Enum& place) {
  return offering(all_names<Enum>(), parsed_into(place, to_enum<Enum>, name_of<Enum>));
}

/// For an optional one, or a list.
template <class Place>
requires Named<typename Place::value_type>
[[nodiscard]] Binding into(Place& place) {
  using Enum = typename Place::value_type;
  return offering(all_names<Enum>(), parsed_into(place, to_enum<Enum>));
}

}  // namespace ordito::app
