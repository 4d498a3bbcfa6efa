#include "process/interrupt.hpp"

#include <atomic>
#include <vector>

namespace ordito::process {
namespace {

std::atomic<int> noted_signal{0};

void note_signal(int number) { noted_signal = number; }

/// A handler, unlike SIG_IGN, is not handed on to the programs that we start.
void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

InterruptScope::InterruptScope() {
  std::vector signals{SIGINT,  SIGTERM, SIGQUIT, SIGPIPE,   SIGHUP, SIGUSR1, SIGUSR2,  SIGALRM,
                      SIGXCPU, SIGPROF, SIGIO,   SIGVTALRM, SIGPWR, SIGABRT, SIGSTKFLT};
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) signals.push_back(signal);
  for (const int signal : signals) {
    sigaction(signal, nullptr, &outer_[signal]);
    // What nohup or a profiler has taken stays theirs. A shell's `&` ignores these unasked.
    const bool always = signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGPIPE;
    if (always || outer_[signal].sa_handler == SIG_DFL) handle(signal, note_signal);
  }
}

InterruptScope::~InterruptScope() {
  for (const auto& [signal, action] : outer_) sigaction(signal, &action, nullptr);
}

void InterruptScope::leave_after_fork() {
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    if (struct sigaction action{}; sigaction(signal, nullptr, &action) == 0 && action.sa_handler == note_signal)
      handle(signal, SIG_DFL);
  }
}

bool is_interrupted() { return noted_signal != 0; }

void check_interrupt() {
  if (is_interrupted()) throw Interrupted{noted_signal};
}

void survive_file_size_limit() {
  handle(SIGXFSZ, [](int) {});
}

}  // namespace ordito::process
