// Comparisons of contents whose bytes are known to differ, so the mildest answer is "metadata".
#pragma once

#include "compare/comparison.hpp"
#include "data/array.hpp"

namespace ordito::compare {

/// Meshes and point clouds, read with their details.
[[nodiscard]] Comparison compare_models(Model a, Model b, const Tolerance& tolerance, bool want_heat = false);

[[nodiscard]] Comparison compare_arrays(Array a, Array b, const Tolerance& tolerance);

/// Line by line and number by number. Lines that start with `comment`, if it is given, are metadata.
[[nodiscard]] Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance,
                                       std::string_view comment = {});

[[nodiscard]] Comparison compare_bytes(std::string_view a, std::string_view b);

/// As Git decides it: no zero byte near the start.
[[nodiscard]] inline bool is_text(std::string_view bytes) {
  return bytes.substr(0, 8000).find('\0') == std::string_view::npos;
}

/// The first line that differs, shown from both, or else the first byte.
[[nodiscard]] std::string first_difference(std::string_view a, std::string_view b);

}  // namespace ordito::compare
