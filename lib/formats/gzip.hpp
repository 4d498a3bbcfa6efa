#pragma once

#include <string>
#include <string_view>

namespace ordito::formats {

[[nodiscard]] inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b\x08"); }

/// Unpacks all the members of a gzip stream. One that is past the limits is refused before memory is taken for it.
[[nodiscard]] std::string gunzip(std::string_view bytes);

}  // namespace ordito::formats
