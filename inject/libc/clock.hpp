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
[[nodiscard]] timespec as_time(std::int64_t count);
[[nodiscard]] std::int64_t real_time(clockid_t clock);

/// Whether it was reckoned from the time that we show.
[[nodiscard]] bool is_shown_time(const timespec& deadline);
/// The real clock's time that is as far off.
[[nodiscard]] timespec on_real_clock(const timespec& deadline);

struct Wait {
  std::int64_t began = 0;   ///< The real time,
  std::int64_t passed = 0;  ///< and how far the stopped clock had moved by then.
  std::int64_t length = 0;

  [[nodiscard]] bool has_run_out() const { return length > 0 && real_time(CLOCK_REALTIME) - began >= length; }
};

/// It has no length unless the clock stands.
[[nodiscard]] Wait begin_wait(std::int64_t length);
/// This thread has waited for time to pass,
void note_sleep(const Wait& wait);
/// or for something else that did not come.
void note_time_out(const Wait& wait);
/// A timer of this process will end after so long, and then after each period; a length of 0 stops it.
void note_timer(std::int64_t length, std::int64_t period);
[[nodiscard]] std::int64_t time_until(const timespec& shown_time);

// For the stopped clock, and times after 1970.
[[nodiscard]] std::int64_t shown_time_of_file(std::int64_t real);
[[nodiscard]] std::int64_t real_time_for_file(std::int64_t time);
/// From now on this process reads no earlier time than that file has.
void keep_up_with_file(std::int64_t real);

}  // namespace ordito::inject
