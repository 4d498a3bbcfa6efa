// Neighbouring adds are a group, in which lanes can merge their terms or swap them. Neighbouring accesses are
// watched as one.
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

/// The bytes that are watched before an access, from its address on. None if an earlier one's have them.
struct Watch {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t bytes() const { return end - begin; }
};

[[nodiscard]] std::vector<Watch> group_accesses(const Function& kernel, const Analysis& analysis);

/// Loads and arithmetic in a row, which can be done a second time to the same effect.
struct Trial {
  std::size_t last;
  std::set<std::size_t> dependent = {};  ///< Loads whose address follows from an earlier one's value.
};

/// From a watched load to the last that can be tried with it, which may be the same.
[[nodiscard]] Trial trial_from(std::size_t first, const Function& kernel, const Analysis& analysis,
                               const StepCode& steps);

}  // namespace ordito::ptx
