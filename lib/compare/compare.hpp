// Comparisons of contents whose bytes are known to differ, so the mildest answer is "metadata".
#pragma once

#include "compare/tensor/partners.hpp"
#include "data/content.hpp"

namespace ordito::compare {

/// By whichever of the functions below suits them. Contents of two kinds are compared as lines in order or as bytes,
/// but that a tensor of N x 3 is a point cloud beside a mesh. Their members are left to the caller. Meshes, tables and
/// trees are used up.
[[nodiscard]] Comparison compare_contents(Content& a, Content& b, const Tolerance& tolerance, bool want_heat = false,
                                          RowOrder order = RowOrder::free);

/// Meshes and point clouds, read with their details.
[[nodiscard]] Comparison compare_models(Model a, Model b, const Tolerance& tolerance, bool want_heat = false);

/// By name. Arrays that have equally many rows may be reordered together.
[[nodiscard]] Comparison compare_parts(Parts& a, Parts& b, const Tolerance& tolerance);
/// Those arrays and lists, to be held against other files.
[[nodiscard]] std::vector<Partner> partners_in(Parts& a, Parts& b, const Tolerance& tolerance);

/// Whatever the entities' numbers and order.
[[nodiscard]] Comparison compare_graphs(const Graph& a, const Graph& b, const Tolerance& tolerance);

/// Pixel by pixel. The default tolerance is less than one step, even of 16 bits.
[[nodiscard]] Comparison compare_images(const Image& a, const Image& b, const Tolerance& tolerance,
                                        bool want_map = false);

/// Line by line and number by number.
[[nodiscard]] Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance,
                                       const Text& form);

/// Mappings by key, in any order, and lists by position.
[[nodiscard]] Comparison compare_trees(const Tree& a, const Tree& b, const Tolerance& tolerance);

}  // namespace ordito::compare
