// Every call of the C library that tells or sets the times of a file. They are by the stopped clock, and real on disk.
#include "file_times.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include <array>
#include <string_view>

#include "clock.hpp"
#include "interpose/replace.hpp"

extern "C" __attribute__((weak, visibility("default"))) int Py_IsInitialized();

namespace ordito::inject {
namespace {

/// Not UTIME_NOW, UTIME_OMIT, or what the kernel will refuse.
bool is_date(const timespec& time) {
  return time.tv_sec > 0 && time.tv_nsec >= 0 && time.tv_nsec < kSecond &&
         as_time(nanoseconds(time)).tv_sec == time.tv_sec;
}

/// Python's bytecode holds the time of its source. With another it would compile and rewrite every module in each run.
bool is_python_source(std::string_view path) { return Py_IsInitialized != nullptr && path.ends_with(".py"); }

template <class Time>
void show(Time& time) {
  const timespec real{time.tv_sec, time.tv_nsec};
  if (!is_date(real)) return;
  const timespec shown = as_time(shown_time_of_file(nanoseconds(real)));
  time.tv_sec = shown.tv_sec;
  time.tv_nsec = static_cast<decltype(time.tv_nsec)>(shown.tv_nsec);
}

/// Runtimes ask about each file that they open, and about folders, with no thought of the time.
template <class Time>
void show_all(const char* path, unsigned mode, Time& written, Time& changed, Time& read) {
  const timespec real{written.tv_sec, written.tv_nsec};
  for (Time* time : {&written, &changed, &read}) show(*time);
  if (path != nullptr && *path != '\0' && S_ISREG(mode) && is_date(real)) keep_up_with_file(nanoseconds(real));
}

int tell(int result, struct stat* status, const char* path, bool follows_links) {
  if (result == 0 && clock_stands() && !(follows_links && is_python_source(path)))
    show_all(path, status->st_mode, status->st_mtim, status->st_ctim, status->st_atim);
  return result;
}

timespec on_disk(const timespec& time) { return is_date(time) ? as_time(real_time_for_file(nanoseconds(time))) : time; }

int set_times(int folder, const char* path, const timespec* times, int flags) {
  const std::array real =
      times == nullptr ? std::array<timespec, 2>{} : std::array{on_disk(times[0]), on_disk(times[1])};
  return static_cast<int>(syscall(SYS_utimensat, folder, path, times == nullptr ? nullptr : real.data(), flags));
}

int set_times(int folder, const char* path, const timeval* times, int flags) {
  const auto fine = [&](int i) { return timespec{times[i].tv_sec, 1000 * times[i].tv_usec}; };
  const std::array both = times == nullptr ? std::array<timespec, 2>{} : std::array{fine(0), fine(1)};
  return set_times(folder, path, times == nullptr ? nullptr : both.data(), flags);
}

int set_times(int folder, const char* path, const utimbuf* times, int flags) {
  const std::array<timespec, 2> both{
      {{times == nullptr ? 0 : times->actime, 0}, {times == nullptr ? 0 : times->modtime, 0}}};
  return set_times(folder, path, times == nullptr ? nullptr : both.data(), flags);
}

}  // namespace

void show_times(struct statx& status, const char* path) {
  if (!clock_stands()) return;
  show_all(path, status.stx_mode, status.stx_mtime, status.stx_ctime, status.stx_atime);
  show(status.stx_btime);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIST(...) __VA_ARGS__

/// Programs that were linked before glibc 2.33 call the old name, and only since then is there the new one.
#define TELL(name, old_name, parameters, arguments, ...)                                     \
  REPLACE(int, name, parameters) { return tell(ORIGINAL(name) arguments, to, __VA_ARGS__); } \
  REPLACE(int, old_name, (int version, LIST parameters)) {                                   \
    if (ORIGINAL(name) != nullptr) return replaced_##name arguments;                         \
    return tell(ORIGINAL(old_name)(version, LIST arguments), to, __VA_ARGS__);               \
  }

/// On a 64-bit system both take the same structure.
#define TELLS(name, old_name, ...) TELL(name, old_name, __VA_ARGS__) TELL(name##64, old_name##64, __VA_ARGS__)

#define SETS(name, parameters, arguments, in_full) \
  REPLACE(int, name, parameters) { return clock_stands() ? set_times in_full : ORIGINAL(name) arguments; }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
TELLS(stat, __xstat, (const char* path, struct stat* to), (path, to), path, true)
TELLS(lstat, __lxstat, (const char* path, struct stat* to), (path, to), path, false)
TELLS(fstat, __fxstat, (int file, struct stat* to), (file, to), "", false)
TELLS(fstatat, __fxstatat, (int folder, const char* path, struct stat* to, int flags),
      (folder, path, to, flags), path, false)

SETS(utimensat, (int folder, const char* path, const timespec* times, int flags),
     (folder, path, times, flags), (folder, path, times, flags))
SETS(futimens, (int file, const timespec* times), (file, times), (file, nullptr, times, 0))
SETS(utimes, (const char* path, const timeval* times), (path, times), (AT_FDCWD, path, times, 0))
SETS(lutimes, (const char* path, const timeval* times), (path, times), (AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW))
SETS(futimes, (int file, const timeval* times), (file, times), (file, nullptr, times, 0))
SETS(futimesat, (int folder, const char* path, const timeval* times), (folder, path, times), (folder, path, times, 0))
SETS(utime, (const char* path, const utimbuf* times), (path, times), (AT_FDCWD, path, times, 0))
// clang-format on

REPLACE(int, statx, (int folder, const char* path, int flags, unsigned wanted, struct statx* status)) {
  const int result = ORIGINAL(statx)(folder, path, flags, wanted, status);
  if (result == 0) show_times(*status, path);
  return result;
}

}  // namespace ordito::inject
