#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace ordito {

/// Numbers from 0, each in a set that can be joined with another. A set is known by its lowest member.
class Sets {
 public:
  explicit Sets(std::size_t count = 0) : parent_(count) { std::iota(parent_.begin(), parent_.end(), 0); }

  std::uint32_t root(std::uint32_t i) {
    while (parent_[i] != i) i = parent_[i] = parent_[parent_[i]];
    return i;
  }

  void join(std::uint32_t a, std::uint32_t b) {
    a = root(a);
    b = root(b);
    parent_[a < b ? b : a] = a < b ? a : b;
  }

 private:
  std::vector<std::uint32_t> parent_;
};

}  // namespace ordito
