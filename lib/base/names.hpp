// An enum with a `names_of`, which lists its names in order, can be printed, parsed and stored.
#pragma once

#include <optional>
#include <string_view>

namespace ordito {

template <class Enum>
concept Named = requires(Enum value) {
  names_of(value);
};

template <Named Enum>
[[nodiscard]] constexpr const char* name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <Named Enum>
[[nodiscard]] std::optional<Enum> value_named(std::string_view name) {
  for (std::size_t i = 0; i < names_of(Enum{}).size(); ++i) {
    if (name == names_of(Enum{})[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace ordito
