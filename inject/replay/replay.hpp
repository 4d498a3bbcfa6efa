// Launches a kernel again from the memory that it started with, and sees whether it gives the same bits.
#pragma once

#include <optional>

#include "replay/difference.hpp"
#include "replay/likeness.hpp"
#include "replay/snapshot.hpp"

namespace ordito::replay {

struct Finding {
  std::size_t replays = 0;
  std::optional<Difference> difference;
  std::optional<Gap> gap = {};  ///< Of a twin from its kernel, where that is more than can be explained.
};

/// How far to go beyond the first four replays. A sum into a few words often repeats by chance, so it gets ten times
/// the time.
struct Effort {
  std::size_t most_replays;
  double seconds;
};

/// The launch has run once since the snapshot. Afterwards memory is as one such launch leaves it, also after an
/// Obstacle. A few words of the `workspace` may differ, unless they are sums, which a later kernel would read. The
/// launch of a twin is also held against its `original`.
[[nodiscard]] Finding replay(Machine& machine, const Snapshot& snapshot, const Launch& launch, Effort effort,
                             Span workspace = {}, const Original* original = nullptr);

/// Of the monotonic clock.
[[nodiscard]] double seconds_now();

}  // namespace ordito::replay
