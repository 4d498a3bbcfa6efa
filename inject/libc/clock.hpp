// The time of day that a program is shown. It is shifted, or it stands, and then moves only for those that wait for it.
// Times are in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace ordito::inject {

constexpr std::int64_t kMillisecond = 1'000'000;
constexpr std::int64_t kSecond = 1000 * kMillisecond;

[[nodiscard]] bool clock_stands();

/// Anything past the year 2200 is for ever.
[[nodiscard]] std::int64_t nanoseconds(const timespec& time);
[[nodiscard]] std::int64_t real_time(clockid_t clock);

/// Whether it was reckoned from the time that we show.
[[nodiscard]] bool is_shown_time(const timespec& deadline);
/// The real clock's time that is as far off.
[[nodiscard]] timespec on_real_clock(const timespec& deadline);

/// This thread has waited so long, and nothing came.
void note_wait(std::int64_t length);
/// It has waited until this shown time.
void note_deadline(std::int64_t time);
/// A timer of this process will end after so long, and then after each period; a length of 0 stops it.
void note_timer(std::int64_t length, std::int64_t period);
[[nodiscard]] std::int64_t time_until(const timespec& shown_time);

}  // namespace ordito::inject
