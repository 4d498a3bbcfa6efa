#pragma once

#include "data/content.hpp"

namespace ordito::formats {

/// JSON, with the NaN and Infinity that Python writes. Throws Unsupported, with the place and the cause.
[[nodiscard]] Tree parse_tree(std::string_view text);

}  // namespace ordito::formats
