// Follows a command's processes with ptrace. A seccomp filter stops them only where they read or write, or ask
// for what is held still, so static programs are followed like any other.
#pragma once

#include "process/holder.hpp"
#include "process/recorder.hpp"

namespace ordito::process {

class Follower {
 public:
  explicit Follower(const Launch& launch);

  /// For the child, once `attach` has returned. On failure `errno` is set.
  [[nodiscard]] static bool submit(const Launch& launch);
  [[nodiscard]] bool attach(pid_t child);

  /// Takes what waitpid said of a thread, and lets it go on.
  void handle(pid_t thread, int status);

  /// Kills what is left, and writes the record.
  void finish();

 private:
  /// A write to a stream, whose length shows only when it returns.
  struct Writing {
    std::size_t product;
    std::uint64_t address;
    std::uint64_t vectors;  ///< 0 for one buffer.
  };

  struct Thread {
    std::optional<std::size_t> step;
    std::optional<Writing> writing = {};
    Holder::Thread held = {};
  };

  void adopt(pid_t child, const Thread& thread);
  void note_exec(pid_t id);
  void drop(pid_t thread);
  static void enter_call(pid_t id, Thread& thread, Recorder& recorder);
  static void leave_call(pid_t id, Thread& thread, Recorder& recorder);

  std::optional<Recorder> recorder_;
  Holder holder_;
  std::map<pid_t, Thread> threads_;
  std::map<std::size_t, std::size_t> living_;  ///< How many threads each step has.
  std::map<pid_t, int> early_;                 ///< The status of those that came before their parent's word of them.
};

}  // namespace ordito::process
