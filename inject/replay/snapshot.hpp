// The memory that a launch may write, as it was before the launch.
#pragma once

#include <array>

#include "replay/machine.hpp"
#include "replay/memory_map.hpp"

namespace ordito::replay {

/// The pages whose digests differ, in order.
[[nodiscard]] std::vector<std::size_t> differing(const Digests& earlier, const Digests& now);

/// Copies outlast a launch, so the next one copies only the pages that have changed since. Zeros need no copy.
class Snapshot {
 public:
  explicit Snapshot(Machine& machine) : machine_(machine) {}
  ~Snapshot() { release(); }
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Saves the view's own memory, and what that or the launch's `arguments` point into. Throws an Obstacle if some of
  /// it cannot be put back.
  void take(const View& view, std::span<const u64> arguments);
  /// Gives the copies' memory back.
  void release();

  [[nodiscard]] std::span<const Span> pages() const { return pages_; }
  [[nodiscard]] bool is_on_host(std::size_t page) const { return page >= own_pages_; }

  [[nodiscard]] Digests digest_now() const { return machine_.digest(pages_, {}); }
  /// The pages that are not as they were, in order.
  [[nodiscard]] std::vector<std::size_t> changed(const Digests& now) const { return differing(digests_, now); }
  [[nodiscard]] std::vector<Move> moves_back(std::span<const std::size_t> pages) const;

 private:
  struct Copy {
    Span page;
    u64 slot = 0;
    u64 digest = 0;  ///< Of what the slot holds.
  };

  void find_pages(const View& view, std::span<const u64> arguments);
  [[nodiscard]] u64 new_slot(u64 bytes, u64 still_to_come);

  Machine& machine_;
  std::vector<Span> pages_;
  std::size_t own_pages_ = 0;
  Digests digests_;
  std::vector<Copy> copies_;
  std::vector<Span> chunks_;
  Span unused_{};
  std::array<std::vector<u64>, 64> free_slots_;  ///< By the logarithm of their size.
};

}  // namespace ordito::replay
