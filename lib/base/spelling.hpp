// Numbers and times, as programs print them.
#pragma once

#include <string_view>

namespace ordito {

/// Reads the number that `text` starts with, and gives its length: 0 if there is none. Fortran's 1.0D+03 is one number,
/// and so is its 0.4-104, where an exponent of three digits has taken the letter's place.
[[nodiscard]] std::size_t read_decimal(std::string_view text, double& value);

/// The first date with a time of day; empty, at the text's end, if there is none. Either alone may well be data.
[[nodiscard]] std::string_view find_timestamp(std::string_view text);
/// Whether all of it is one, perhaps with a zone.
[[nodiscard]] bool is_timestamp(std::string_view text);

}  // namespace ordito
