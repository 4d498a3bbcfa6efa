#include "process/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>

#include "base/text.hpp"
#include "process/descendants.hpp"
#include "process/follower.hpp"

namespace ordito::process {
namespace {

using Clock = std::chrono::steady_clock;

bool redirect(int descriptor, const char* path, int flags) {
  const int file = open(path, flags, 0666);
  return file == descriptor || (file >= 0 && dup2(file, descriptor) >= 0 && close(file) == 0);
}

/// Returns only on failure, with the step that failed.
const char* enter(const Launch& launch) {
  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC;
  if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return "start a session for";
  if (launch.standard_output.empty()) {
    if (dup2(2, 1) < 0) return "pass on the output of";
  } else if (!redirect(0, "/dev/null", O_RDONLY) || !redirect(1, launch.standard_output.c_str(), kWrite) ||
             !redirect(2, launch.standard_error.c_str(), kWrite)) {
    return "capture the output of";
  }
  if (launch.standard_input >= 0 && dup2(launch.standard_input, 0) < 0) return "pass on the input of";
  if (chdir(launch.directory.c_str()) != 0) return "enter the folder for";
  if (launch.is_followed() && !Follower::submit(launch)) return "filter the system calls of";
  return become(launch.command, launch.conditions);
}

class Supervisor {
 public:
  Supervisor(const Launch& launch, int lifeline) : launch_(launch), lifeline_(lifeline) {
    // Out of reach of what is sent to ordito's process group or name.
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &outer_mask_);
    setsid();
    prctl(PR_SET_NAME, "keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    endings_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (launch.is_followed()) follower_.emplace(launch);
  }

  Account run() {
    start();
    const double limit = launch_.timeout.value_or(INFINITY);
    wait_until(limit, [&] { return command_ended_; });
    account_.seconds = seconds();
    if (command_ended_ && account_.status == 0) {
      wait_until(std::min(limit, account_.seconds + launch_.linger), [&] { return all_ended_; });
      note_leftovers();
    }
    account_.timed_out = !command_ended_;
    stop();
    if (Account failure; read(failures_.number(), &failure, sizeof failure) > 0) return failure;
    return account_;
  }

 private:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - started_).count(); }

  void start() {
    std::array<int, 2> channel{};
    command_ = endings_ >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) == 0 ? fork() : -1;
    if (command_ < 0) {
      account_ = {"make a process for", errno};
      command_ended_ = true;
      return;
    }
    char go = 0;
    if (command_ == 0) {
      close(channel[0]);
      if (read(channel[1], &go, 1) != 1) _exit(126);
      sigprocmask(SIG_SETMASK, &outer_mask_, nullptr);
      account_ = {enter(launch_), errno};
      _exit(write(channel[1], &account_, sizeof account_) < 0 ? 126 : 127);
    }
    close(channel[1]);
    failures_ = Descriptor(channel[0]);
    if ((follower_ && !follower_->attach(command_)) || write(channel[0], &go, 1) != 1) {
      account_ = {"attach to", errno};
      failures_ = {};
    }
  }

  /// Says whether it saw all that there was, which busy processes that are followed may never allow.
  bool reap() {
    constexpr int kMostAtOnce = 1000;
    for (signalfd_siginfo ending{}; read(endings_, &ending, sizeof ending) > 0;) continue;
    for (int taken = 0; taken < kMostAtOnce; ++taken) {
      int status = 0;
      const pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
      all_ended_ = child < 0;
      if (child <= 0) return true;
      if (follower_) follower_->handle(child, status);
      if (child != command_ || command_ended_ || WIFSTOPPED(status)) continue;
      command_ended_ = true;
      account_.status = status;
    }
    return false;
  }

  template <class Done>
  void wait_until(double deadline, const Done& done) {
    for (bool is_idle = reap(); !done() && seconds() < deadline; is_idle = reap()) {
      std::array<pollfd, 2> events{{{endings_, POLLIN, 0}, {lifeline_, POLLIN, 0}}};
      poll(events.data(), events.size(),
           !is_idle ? 0 : static_cast<int>(std::clamp(1000 * (deadline - seconds()), 1.0, 60'000.0)));
      if (events[1].revents != 0) return;
    }
  }

  void note_leftovers() {
    std::vector<std::string> names;
    for (const Process& child : children()) {
      std::error_code ignored;
      const bool has_our_output =
          fs::equivalent("/proc/" + std::to_string(child.id) + "/fd/1", launch_.standard_output, ignored);
      account_.stopped_a_job = account_.stopped_a_job || child.session == command_ || has_our_output;
      if (std::find(names.begin(), names.end(), child.name) == names.end()) names.push_back(child.name);
    }
    joined(names, ", ").copy(account_.stopped.data(), account_.stopped.size() - 1);
  }

  void stop() {
    constexpr double kGraceSeconds = 1;
    for (const Process& child : children()) {
      const pid_t group = getpgid(child.id);
      kill(group > 1 && group != getpgrp() ? -group : child.id, SIGTERM);
    }
    lifeline_ = -1;
    wait_until(seconds() + kGraceSeconds, [&] { return all_ended_; });
    try {
      if (follower_) follower_->finish();
    } catch (const std::exception&) {
      follower_.reset();  // The record's absence tells.
    }
    kill_descendants();
  }

  const Launch& launch_;
  int lifeline_;
  int endings_;
  sigset_t outer_mask_{};
  Clock::time_point started_ = Clock::now();
  pid_t command_ = -1;
  bool command_ended_ = false;
  bool all_ended_ = false;
  Account account_;
  Descriptor failures_;  ///< The child sends an Account if it cannot start the command.
  std::optional<Follower> follower_;
};

}  // namespace

// It allocates after fork, which glibc and musl allow whatever other threads were doing.
Account supervise(const Launch& launch, int lifeline) { return Supervisor(launch, lifeline).run(); }

}  // namespace ordito::process
