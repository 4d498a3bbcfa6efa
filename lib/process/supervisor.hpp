// The process that stands between ordito and a command. It ends only after every descendant of the command has, and
// stops them all when ordito asks or dies. Until then it holds ordito's locks.
#pragma once

#include <array>

#include "process/child.hpp"

namespace ordito::process {

/// What the supervisor sends back, as bytes.
struct Account {
  const char* failed_step = nullptr;  ///< A literal, at the same address in both processes; null if it started.
  int error = 0;
  int status = 0;  ///< From waitpid.
  bool timed_out = false;
  double seconds = 0;
  std::array<char, 200> stopped = {};
  bool stopped_a_job = false;
};

/// To be called after fork. The command is stopped once the pipe `lifeline` has no writer.
[[nodiscard]] Account supervise(const Launch& launch, int lifeline);

}  // namespace ordito::process
