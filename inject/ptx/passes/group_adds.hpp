// Neighbouring adds are a group, in which lanes can merge their terms or swap them.
#pragma once

#include "ptx/analysis.hpp"

namespace ordito::ptx {

/// An add's place in its group, and whether its word seems to follow the last add's.
struct Grouping {
  bool begins = false;
  bool ends = false;
  bool follows = false;
  bool surely_follows = false;
  bool lanes_differ = false;  ///< Its address seems to grow with the thread, so there is nothing to merge.
};

[[nodiscard]] std::vector<Grouping> group_adds(const Function& kernel, const Analysis& analysis);

}  // namespace ordito::ptx
