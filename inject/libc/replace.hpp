// What the parts of the preloaded library share. It stands in front of the C library, so it may be called before its
// constructor, from a signal handler, or between vfork and exec. It links to no C++ library.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <ctime>

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Starts the definition of a function that programs get in place of the C library's.
#define REPLACE(result, name, parameters)                                                             \
  extern "C" __attribute__((visibility("default"))) result replaced_##name parameters __asm__(#name); \
  extern "C" result replaced_##name parameters

/// The function that was replaced.
#define ORIGINAL(name)                                     \
  reinterpret_cast<decltype(&::name)>([] {                 \
    static std::atomic<void*> found;                       \
    if (found == nullptr) found = dlsym(RTLD_NEXT, #name); \
    return found.load();                                   \
  }())
// NOLINTEND(bugprone-macro-parentheses)

namespace ordito::inject {

/// From the environment, as lib/process/presets.cpp sets it. With none of these the library changes nothing.
struct Settings {
  int cpus;                  ///< ORDITO_CPUS
  std::int64_t clock_at;     ///< ORDITO_CLOCK_AT, in seconds since 1970
  std::int64_t clock_shift;  ///< ORDITO_CLOCK_SHIFT, in seconds
  char* random;       ///< ORDITO_RANDOM: the 16 hexadecimal digits of a stream, where they lie in the environment
  const char* tally;  ///< ORDITO_TALLY: a file that gets a line for each process and thread
};

[[nodiscard]] const Settings& settings();

/// Gives the real clock's time for a deadline that was reckoned from the program's clock.
[[nodiscard]] timespec on_real_clock(const timespec& deadline);

void fill_random(void* bytes, std::size_t size);
/// A stream for the thread or process that this thread is about to start.
[[nodiscard]] std::uint64_t next_stream();
void adopt_stream(std::uint64_t key);

}  // namespace ordito::inject
