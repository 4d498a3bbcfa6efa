// Which launches of a kernel are replayed. A kernel may start to vary late, so replays thin out but never stop.
#pragma once

#include <set>

#include "replay/replay.hpp"

namespace ordito::replay {

/// Keeps the replays that could be done without to a share of the program's time.
class Budget {
 public:
  explicit Budget(double start) : start_(start) {}

  [[nodiscard]] bool allows(double now) const { return spent_ < kSeconds + kShare * (now - start_); }
  void spend(double seconds) { spent_ += seconds; }

 private:
  static constexpr double kSeconds = 1;
  static constexpr double kShare = 0.04;

  double start_;
  double spent_ = 0;
};

class Schedule {
 public:
  enum class Turn {
    none,
    first,
    due,    ///< Launch 4, 16, 64 and so on, whatever it costs.
    extra,  ///< A new shape of grid, or half as many launches again, while the budget allows.
  };

  /// Counts a launch. `shape` stands for its grid and block.
  [[nodiscard]] Turn next(u64 shape, bool has_budget) {
    ++launches_;
    if (is_settled_ || launches_ < blocked_until_) return Turn::none;
    if (launches_ >= due_) return shapes_.empty() ? Turn::first : Turn::due;
    return has_budget && (launches_ >= extra_ || (shapes_.size() < kMostShapes && !shapes_.contains(shape)))
               ? Turn::extra
               : Turn::none;
  }

  void note_replayed(u64 shape) {
    if (shapes_.size() < kMostShapes) shapes_.insert(shape);
    while (due_ <= launches_) due_ = due_ < 4 ? 4 : 4 * due_;
    // Not in step with a loop that launches the kernel from several places.
    extra_ = launches_ + launches_ / 2 + 1 + kernels::mix(launches_) % 3;
  }

  /// What stood in the way may pass, so it is tried again, at growing intervals.
  void note_obstacle() { blocked_until_ = 2 * launches_; }

  /// Nothing more is to be learnt.
  void settle() { is_settled_ = true; }

 private:
  static constexpr std::size_t kMostShapes = 256;

  u64 launches_ = 0;
  u64 due_ = 1;
  u64 extra_ = 1;
  u64 blocked_until_ = 0;
  std::set<u64> shapes_;
  bool is_settled_ = false;
};

[[nodiscard]] inline Effort effort_for(Schedule::Turn turn) {
  return turn == Schedule::Turn::first ? Effort{64, 0.005} : Effort{16, 0.001};
}

}  // namespace ordito::replay
