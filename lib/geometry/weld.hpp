#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "arith/random.hpp"

namespace ordito {

/// Numbers positions in the order in which they are first seen. Equal positions, -0 and +0 too, get the same number.
template <class T>
class Welder {
 public:
  using Position = std::array<T, 3>;

  explicit Welder(std::size_t expected = 0) : slots_(std::bit_ceil(2 * expected + 64), -1) {
    positions_.reserve(3 * expected);
  }

  std::int32_t add(const Position& p) {
    if (2 * (positions_.size() / 3 + 1) > slots_.size()) grow();
    std::int32_t& slot = find(p);
    if (slot < 0) {
      slot = static_cast<std::int32_t>(positions_.size() / 3);
      positions_.insert(positions_.end(), p.begin(), p.end());
    }
    return slot;
  }

  /// For a position that is added soon.
  [[gnu::always_inline]] void prefetch(const Position& p) const {
    __builtin_prefetch(&slots_[hash_of(p) & (slots_.size() - 1)]);
  }

  [[nodiscard]] std::vector<T> take_positions() { return std::move(positions_); }

 private:
  [[nodiscard]] Position at(std::size_t i) const {
    return {positions_[3 * i], positions_[3 * i + 1], positions_[3 * i + 2]};
  }

  static std::uint64_t hash_of(const Position& p) {
    std::uint64_t hash = 0;
    for (const double x : p) hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(x + 0.0));
    return hash;
  }

  std::int32_t& find(const Position& p) {
    for (std::uint64_t hash = hash_of(p);; ++hash) {
      std::int32_t& slot = slots_[hash & (slots_.size() - 1)];
      if (slot < 0 || at(static_cast<std::size_t>(slot)) == p) return slot;
    }
  }

  void grow() {
    slots_.assign(2 * slots_.size(), -1);
    for (std::size_t i = 0; i < positions_.size() / 3; ++i) find(at(i)) = static_cast<std::int32_t>(i);
  }

  std::vector<T> positions_;
  std::vector<std::int32_t> slots_;
};

}  // namespace ordito
