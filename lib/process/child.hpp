// Runs a program, never through a shell, and leaves none of its processes behind.
#pragma once

#include <array>
#include <csignal>
#include <map>
#include <optional>

#include "core/files.hpp"

namespace ordito::process {

/// Changes to the conditions under which a program runs.
struct Conditions {
  std::map<std::string, std::string> environment = {};  ///< Added to ours.
  bool one_cpu = false;
  bool fixed_addresses = false;

  void add(const Conditions& more);
};

struct Launch {
  std::vector<std::string> command;
  fs::path directory;
  fs::path standard_output;
  fs::path standard_error;
  Conditions conditions = {};
  std::optional<double> timeout = std::nullopt;
};

struct Ending {
  std::optional<int> exit_code;  ///< None if it was killed.
  std::string description;       ///< Such as "exited with code 3".
  double seconds = 0;
};

/// Standard input is empty. Throws Error if the program cannot start, and Interrupted after a signal to us.
[[nodiscard]] Ending run_child(const Launch& launch);

/// The last lines of a file, for an error message; empty if it has none.
[[nodiscard]] std::string last_lines(const fs::path& path);

/// The value of one of our environment variables; empty if it is not set.
[[nodiscard]] std::string environment_value(const char* name);

/// Unwinds the stack so that clean-up happens. The application then ends by the same signal.
struct Interrupted {
  int signal;
};

/// While one lives, Ctrl-C and its like are only noted, for `check_interrupt` to act on.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
  std::array<struct sigaction, kSignals.size()> outer_{};
};

void check_interrupt();

}  // namespace ordito::process
