// What a replay needs of a device.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "replay/pages.hpp"

namespace ordito::replay {

/// Queues the launch that is being examined, once more.
using Launch = std::function<void()>;
using Digests = std::vector<u64>;

/// Every call has finished its work when it returns.
class Machine {
 public:
  virtual ~Machine() = default;

  /// Marks the targets that any word of the pages points into.
  virtual Digests digest(std::span<const Span> pages, const Targets& targets) = 0;
  virtual void move(std::span<const Move> moves) = 0;
  virtual void read(Span span, char* into) = 0;

  /// So many times: the moves, the launch, and the digests of the pages that were moved to. Calls `when_stuck` every so
  /// often while that takes too long.
  virtual Digests repeat(std::span<const Move> moves, const Launch& launch, std::size_t times,
                         const std::function<void()>& when_stuck) = 0;

  /// Memory for copies, of at least `least` bytes and if it is easy `wanted`. It lasts until it is released.
  virtual Span allocate(u64 least, u64 wanted) = 0;
  virtual void release(Span span) = 0;
};

}  // namespace ordito::replay
