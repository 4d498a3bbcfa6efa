// Runs a program, never through a shell, and leaves none of its processes behind.
#pragma once

#include <optional>

#include "base/files.hpp"
#include "process/conditions.hpp"

namespace ordito::process {

/// Set for an ordito that may start no program, because its arguments come from a page that is not trusted.
constexpr const char* kNoProgramsVariable = "ORDITO_NO_PROGRAMS";

struct Launch {
  std::vector<std::string> command;
  fs::path directory;
  fs::path
      standard_output;  ///< If empty, it has our standard input, and writes both its streams to our standard error.
  fs::path standard_error;
  Conditions conditions = {};
  std::optional<double> timeout = std::nullopt;
  double linger = 0;  ///< Seconds to wait, after a success, for the processes that it left running.
  std::function<void()> while_waiting = {};  ///< Called many times a second.
  int standard_input = -1;                   ///< A descriptor, in place of an empty one.
  fs::path record = {};  ///< If given, the steps are followed, and their Record goes into this folder.

  [[nodiscard]] bool is_followed() const { return !record.empty() || conditions.held.is_any(); }
};

struct Ending {
  std::optional<int> exit_code;  ///< None if it was killed.
  std::string description;       ///< Such as "exited with code 3".
  double seconds = 0;
  std::string stopped;         ///< The names of processes that outlived a success by more than `linger`.
  bool stopped_a_job = false;  ///< One of them was no daemon: it kept the command's session or standard output.
};

/// Standard input is empty, unless `standard_output` is. Every descendant has ended when this returns or throws.
/// Throws Error if the program cannot start, and Interrupted after a signal to us.
[[nodiscard]] Ending run_child(const Launch& launch);

/// The last lines of a file, for an error message; empty if it has none.
[[nodiscard]] std::string last_lines(const fs::path& path);

/// The value of one of our environment variables; empty if it is not set.
[[nodiscard]] std::string environment_value(const char* name);

}  // namespace ordito::process
