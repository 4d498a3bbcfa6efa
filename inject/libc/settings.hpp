// What ordito tells the preloaded library, and what that tells ordito.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string_view>

#include "protocol.hpp"

namespace ordito::inject {

/// The variables of protocol.hpp.
struct Settings {
  int cpus;
  std::int64_t clock_at;
  std::int64_t clock_shift;
  bool is_random;
  std::uint64_t seed;
  char* name;  ///< Where its digits lie in the environment.
  const char* tally;
  std::uint64_t listing;
  bool fixes_temporary_names;
  bool fixes_process_ids;
  bool clock_ticks;
};

[[nodiscard]] const Settings& settings();

/// The value of a variable; null if there is none. Not getenv, which bash replaces with its own.
[[nodiscard]] char* value_in(char* const* environment, const char* name);

/// Null if it is out of reach, as on another machine.
[[nodiscard]] protocol::Job* shared_job();

/// As the kernel has it; zeros if there is no such file.
[[nodiscard]] struct stat status_of(int file, const char* path = "");

void tally(const char* event);
void tally(const char* event, std::string_view program);

[[nodiscard]] std::string_view without_folder(const char* path);
[[nodiscard]] std::uint64_t hash_of(std::string_view text);

}  // namespace ordito::inject
