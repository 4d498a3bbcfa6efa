#pragma once

#include <vector>

#include "device.hpp"

namespace ordito::kernels {

/// Working memory that is kept from run to run: a run's nth request gets the block of the last run's nth request.
class Scratch {
 public:
  /// `allocate` makes a block of a given size.
  template <class Allocate>
  void* take(std::size_t bytes, Allocate&& allocate) {
    if (next_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[next_++];
    if (block.bytes < bytes || !block.memory) {
      block = {};
      block = {allocate(bytes), bytes};
    }
    return block.memory.get();
  }

  void rewind() { next_ = 0; }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const Block& block : blocks_) total += block.bytes;
    return total;
  }

 private:
  struct Block {
    Memory memory;
    std::size_t bytes = 0;
  };

  std::vector<Block> blocks_;
  std::size_t next_ = 0;
};

}  // namespace ordito::kernels
