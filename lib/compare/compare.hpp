// Comparisons of contents whose bytes are known to differ, so the mildest answer is "metadata".
#pragma once

#include "compare/tensors.hpp"
#include "data/content.hpp"

namespace ordito::compare {

/// By whichever of the functions below suits them. Contents of two kinds are compared as lines in order or as bytes,
/// but that a tensor of N x 3 is a point cloud beside a mesh.
[[nodiscard]] Comparison compare_contents(Content a, Content b, const Tolerance& tolerance, bool want_heat = false);

/// Meshes and point clouds, read with their details.
[[nodiscard]] Comparison compare_models(Model a, Model b, const Tolerance& tolerance, bool want_heat = false);

/// Line by line and number by number.
[[nodiscard]] Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance,
                                       const Text& form);

/// Mappings by key, in any order, and lists by position.
[[nodiscard]] Comparison compare_trees(const Tree& a, const Tree& b, const Tolerance& tolerance);

}  // namespace ordito::compare
