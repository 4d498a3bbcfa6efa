// Signals that would end ordito in the middle of work that must be undone.
#pragma once

#include <csignal>
#include <map>

namespace ordito::process {

/// Unwinds the stack so that clean-up happens. The application then ends by the same signal.
struct Interrupted {
  int signal;
};

/// While one lives, every signal that is sent to end a process is only noted, for `check_interrupt` to act on.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  /// For a child that goes on as a command of its own: signals end it at once again, until it has a scope itself.
  static void leave_after_fork();

 private:
  std::map<int, struct sigaction> outer_;
};

[[nodiscard]] bool is_interrupted();
void check_interrupt();

/// Makes a write past the file-size limit an error like a full disk, where it would end the process.
void survive_file_size_limit();

}  // namespace ordito::process
