// Memory is watched in pages, each known by a digest. The GPU's kernels and the tests' stand-in share this arithmetic.
#pragma once

#include <utility>

#include "arith/random.hpp"
#include "basics.hpp"

namespace ordito::replay {

using inject::at;
using inject::Obstacle;
using inject::Span;
using inject::u64;

constexpr u64 kPageBytes = 128 << 10;

struct Move {
  u64 from;  ///< 0 stands for zeros.
  u64 to;
  u64 bytes;
};

/// A pointer may lie outside its allocation, as when an array is indexed from 1.
constexpr u64 kMargin = 64 << 10;

struct Reach {
  bool is_within;
  bool is_near;
};

/// Memory that is watched only if something points into it, or near it.
struct Targets {
  const Span* spans;  ///< Sorted.
  std::size_t count;
  Reach* reached;

  ORDITO_HD void note(u64 word, u64 low, u64 high) const {
    if (word < low || word >= high) return;
    std::size_t last = 0;
    for (std::size_t size = count; size > 1; size -= size / 2) {
      if (spans[last + size / 2].address <= word + kMargin) last += size / 2;
    }
    for (std::size_t i = last + 1; i-- > 0 && spans[i].address + spans[i].bytes + kMargin > word;) {
      reached[i].is_near = true;
      if (word - spans[i].address < spans[i].bytes) reached[i].is_within = true;
    }
  }
};

ORDITO_HD u64 term(u64 value, u64 place) { return value == 0 ? 0 : kernels::mix(kernels::mix(value) + place); }

/// One lane's share of a page's digest, which is the sum of the shares. That of zeros is 0.
ORDITO_HD u64 digest_share(Span page, unsigned lane, unsigned lanes, const Targets& targets, u64 low, u64 high) {
  const u64 words = page.address % 8 == 0 ? page.bytes / 8 : 0;
  u64 sum = 0;
  for (u64 start = lane; start < words; start += 4 * lanes) {
    u64 values[4];
    ORDITO_UNROLL
    for (unsigned k = 0; k < 4; ++k)
      values[k] = start + k * lanes < words ? at<u64>(page.address)[start + k * lanes] : 0;
    ORDITO_UNROLL
    for (unsigned k = 0; k < 4; ++k) {
      sum += term(values[k], start + k * lanes);
      targets.note(values[k], low, high);
    }
  }
  for (u64 i = 8 * words + lane; i < page.bytes; i += lanes) sum += term(at<unsigned char>(page.address)[i], i);
  return sum;
}

ORDITO_HD void move_share(Move move, unsigned lane, unsigned lanes) {
  const u64 words = (move.from | move.to) % 8 == 0 ? move.bytes / 8 : 0;
  for (u64 i = lane; i < words; i += lanes) at<u64>(move.to)[i] = move.from == 0 ? 0 : at<u64>(move.from)[i];
  for (u64 i = 8 * words + lane; i < move.bytes; i += lanes)
    at<unsigned char>(move.to)[i] = move.from == 0 ? 0 : at<unsigned char>(move.from)[i];
}

/// The lowest address that is near the targets, and the one past the highest.
inline std::pair<u64, u64> bounds_of(const Targets& targets) {
  if (targets.count == 0) return {0, 0};
  const Span last = targets.spans[targets.count - 1];
  return {targets.spans[0].address - kMargin, last.address + last.bytes + kMargin};
}

}  // namespace ordito::replay
