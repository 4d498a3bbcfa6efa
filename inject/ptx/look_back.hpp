// Makes CUB's and Thrust's scans of floats repeat.
//
// A block of such a scan publishes the sum of its tile, adds up what the earlier blocks have published until it meets
// one that is done, and then publishes its running sum. Which block it meets depends on timing. In the twin every 32nd
// block publishes only its running sum, and the others only their tile's. Any block could have seen just that, had the
// stores or its loads come late, so the result is one that the kernel itself might give.
#pragma once

#include "ptx/module.hpp"

namespace ordito::ptx {

/// The places of the stores in a kernel's body.
struct LookBack {
  std::vector<std::size_t> tile_stores;
  std::vector<std::size_t> running_stores;
  /// The arrays in which blocks publish, which a twin leaves otherwise than its kernel. They have `state_bytes` for
  /// each block, and for 32 more.
  Places states;
  unsigned state_bytes = 0;

  [[nodiscard]] bool empty() const { return running_stores.empty(); }
};

/// By its symbol: a scan, or a reduction by key, of anything but integers.
[[nodiscard]] bool is_float_scan(const std::string& symbol);

/// Throws a Refusal unless the kernel has the known form.
[[nodiscard]] LookBack find_look_back(const Function& kernel);

void fix_look_back(Function& kernel, const LookBack& stores);

}  // namespace ordito::ptx
