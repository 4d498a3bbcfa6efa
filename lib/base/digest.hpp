#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace ordito {

/// XXH3's 128 bits in hexadecimal, as `xxhsum -H2` prints them. It tells contents apart; it is no guard against
/// forgery.
[[nodiscard]] std::string digest(std::string_view bytes);
/// Tells `passed` of each large stretch that it has read.
[[nodiscard]] std::string digest(std::string_view bytes, const std::function<void(std::string_view)>& passed);

/// A name as a whole number that a double holds, for columns whose values are only ever equal or not.
[[nodiscard]] double label_of(std::string_view name);

template <class Values>
[[nodiscard]] std::string_view bytes_of(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(*values.data())};
}

}  // namespace ordito
