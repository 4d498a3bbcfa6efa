// Pairs the nodes of two graphs, whatever their numbers.
#pragma once

#include "compare/match/match_rows.hpp"
#include "data/graph.hpp"

namespace ordito::compare {

/// A hash for each node. Nodes that can be partners have the same.
using Colours = std::vector<std::uint64_t>;

/// Adds to each node's colour those of all that it refers to, at any depth.
[[nodiscard]] Colours with_descendants(const Graph& graph, Colours colours);

/// Tells nodes of one colour apart by the nodes around them, and spreads the pairing along the links. None if the
/// graphs then do not agree in every link.
[[nodiscard]] std::optional<Pairing> match_nodes(const Graph& a, const Graph& b, std::array<Colours, 2> colours);

/// Whether each node refers to the partners of what its partner refers to.
[[nodiscard]] bool links_agree(const Graph& a, const Graph& b, const Pairing& pairing);

}  // namespace ordito::compare
