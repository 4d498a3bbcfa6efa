// Tells a thread that waits for others from one that only reads, counts or updates.
#pragma once

#include "ptx/flow.hpp"

namespace ordito::ptx {

class Waits {
 public:
  Waits(std::span<const Statement> body, const Blocks& blocks, const Values& values)
      : body_(body), blocks_(blocks), values_(values) {}

  /// A thread may come back to it with the same address.
  [[nodiscard]] bool tries_again(const Statement& s) const;
  /// A swap that is tried again with the value that it found, until it finds what it expects, waits for nothing.
  [[nodiscard]] bool only_updates(const Statement& s) const;
  /// It may be meant to see what another thread writes meanwhile. Older code does that by loads past the cache.
  [[nodiscard]] bool listens(const Statement& s) const;
  /// It is read in a loop, and decides what the thread does next.
  [[nodiscard]] bool is_polled(const Statement& s) const;
  /// It surely changes its word each time, as a counter that hands out work does.
  [[nodiscard]] bool counts(const Statement& s) const;
  /// A loop that goes on until another thread, or the host, has written something.
  [[nodiscard]] bool may_wait_at(const Statement& s) const { return is_polled(s) && !counts(s) && !only_updates(s); }

 private:
  [[nodiscard]] std::size_t place_of(const Statement& s) const { return &s - body_.data(); }

  std::span<const Statement> body_;
  const Blocks& blocks_;
  const Values& values_;
};

}  // namespace ordito::ptx
