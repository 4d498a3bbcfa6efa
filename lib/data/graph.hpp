// Entities that refer to each other by numbers which mean nothing, as in STEP.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ordito {

struct Graph {
  struct Link {
    std::uint32_t target;
    std::uint32_t slot;  ///< The links of a node that share a slot are a set, in any order. Slots never fall.
  };

  struct Node {
    std::string_view text;     ///< As the file has it, its number first.
    std::string_view type;     ///< Within `text`.
    std::uint64_t number = 0;  ///< 0 for one that has none.
    std::uint64_t form = 0;    ///< A hash of all but its number, its links' targets and its reals.
    std::size_t first_link = 0, link_count = 0;
    std::size_t first_real = 0, real_count = 0;
  };

  std::vector<Node> nodes;
  std::vector<Link> links;
  std::vector<double> reals;
  std::string_view point_type;  ///< The type whose reals are positions.
  double diagonal = 0;          ///< Of the bounding box of what it describes.

  [[nodiscard]] std::span<const Link> links_of(std::size_t node) const {
    return std::span(links).subspan(nodes[node].first_link, nodes[node].link_count);
  }
  [[nodiscard]] std::span<const double> reals_of(std::size_t node) const {
    return std::span(reals).subspan(nodes[node].first_real, nodes[node].real_count);
  }
};

}  // namespace ordito
