// The two shapes of a wait. Each keeps its real length, and one that runs out is told to the clock.
#pragma once

#include "clock.hpp"

namespace ordito::inject {

/// A length that was reckoned from the monotonic clock is a little other in each run, and a little less than was
/// asked for. So it is rounded up to two digits, or to a tenth of a second.
inline std::int64_t rounded_up(std::int64_t length) {
  std::int64_t unit = 1;
  while (length / unit >= 100 && unit < kSecond / 10) unit *= 10;
  return (length + unit - 1) / unit * unit;
}

enum class Kind { sleep, time_out };

template <class Call>
auto wait_for(std::int64_t length, Kind kind, const Call& call) {
  const Wait wait = begin_wait(length);
  const auto result = call();
  if (!wait.has_run_out()) return result;
  if (kind == Kind::sleep) note_sleep(wait);
  if (kind == Kind::time_out) note_time_out({wait.began, wait.passed, rounded_up(length)});
  return result;
}

template <class Call>
auto wait_for(const timespec* length, Kind kind, const Call& call) {
  return wait_for(length == nullptr || !clock_stands() ? 0 : nanoseconds(*length), kind, call);
}

/// Calls `call` with the real deadline. One by the monotonic clock counts only if it is further off than `least`.
template <class Call>
auto wait_until(const timespec* deadline, const Call& call, Kind kind = Kind::time_out, std::int64_t least = 0) {
  if (deadline != nullptr && is_shown_time(*deadline)) {
    const Wait wait = begin_wait(time_until(*deadline));
    const timespec real_deadline = on_real_clock(*deadline);
    const auto result = call(&real_deadline);
    if (wait.has_run_out()) note_sleep(wait);
    return result;
  }
  if (deadline == nullptr || !clock_stands()) return call(deadline);
  const std::int64_t length = nanoseconds(*deadline) - real_time(CLOCK_MONOTONIC);
  const Wait wait = begin_wait(rounded_up(length));
  const auto result = call(deadline);
  if (length > least && real_time(CLOCK_MONOTONIC) >= nanoseconds(*deadline))
    (kind == Kind::sleep ? note_sleep : note_time_out)(wait);
  return result;
}

}  // namespace ordito::inject
