// The two shapes of a wait. Each keeps its real length, and one that runs out is told to the clock.
#pragma once

#include "clock.hpp"

namespace ordito::inject {

/// A length that was reckoned from the monotonic clock is a little other in each run, but not its first two digits.
inline std::int64_t to_two_digits(std::int64_t length) {
  std::int64_t unit = 1;
  while (length / unit >= 100) unit *= 10;
  return (length + unit / 2) / unit * unit;
}

enum class Length { exact, reckoned };

template <class Wait>
auto wait_for(std::int64_t length, Length kind, const Wait& wait) {
  if (length <= 0 || !clock_stands()) return wait();
  const std::int64_t start = real_time(CLOCK_MONOTONIC);
  const auto result = wait();
  if (real_time(CLOCK_MONOTONIC) - start >= length) note_wait(kind == Length::exact ? length : to_two_digits(length));
  return result;
}

template <class Wait>
auto wait_for(const timespec* length, Length kind, const Wait& wait) {
  return wait_for(length == nullptr ? 0 : nanoseconds(*length), kind, wait);
}

/// Calls `wait` with the real deadline. One by the monotonic clock counts only if it is further off than `least`.
template <class Wait>
auto wait_until(const timespec* deadline, const Wait& wait, std::int64_t least = 0) {
  if (deadline != nullptr && is_shown_time(*deadline)) {
    const timespec real_deadline = on_real_clock(*deadline);
    const auto result = wait(&real_deadline);
    if (real_time(CLOCK_REALTIME) >= nanoseconds(real_deadline)) note_deadline(nanoseconds(*deadline));
    return result;
  }
  if (deadline == nullptr || !clock_stands()) return wait(deadline);
  const std::int64_t length = nanoseconds(*deadline) - real_time(CLOCK_MONOTONIC);
  const auto result = wait(deadline);
  if (length > least && real_time(CLOCK_MONOTONIC) >= nanoseconds(*deadline)) note_wait(to_two_digits(length));
  return result;
}

}  // namespace ordito::inject
