#include "process/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "process/descendants.hpp"
#include "process/interrupt.hpp"
#include "process/supervisor.hpp"

namespace ordito::process {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }

  Descriptor reading;
  Descriptor writing;
};

/// Returns, or throws, only when no descendant of the command is left.
Account run_under_supervisor(const Launch& launch) {
  // A shell may hand us children of its own, as with `ordito ... > >(tee log)`.
  static const std::vector<Process> kInherited = children();
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, the exit status would be lost.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Pipe lifeline;
  Pipe answer;
  Account account;
  const pid_t supervisor = fork();
  if (supervisor < 0) return {"make a process for", errno};
  if (supervisor == 0) {
    lifeline.writing = {};
    account = [&]() noexcept { return supervise(launch, lifeline.reading.number()); }();
    _exit(write(answer.writing.number(), &account, sizeof account) < 0 ? 1 : 0);
  }
  answer.writing = {};
  for (pollfd event{answer.reading.number(), POLLIN, 0}; !is_interrupted() && poll(&event, 1, 50) <= 0;) {
    if (launch.while_waiting) launch.while_waiting();
  }
  lifeline.writing = {};
  const bool answered = read(answer.reading.number(), &account, sizeof account) == sizeof account;
  waitpid(supervisor, nullptr, 0);
  if (answered) return account;
  kill_descendants(kInherited);
  fail("the process that watched over the command was killed");
}

}  // namespace

Ending run_child(const Launch& launch) {
  if (!environment_value(kNoProgramsVariable).empty())
    fail("this block starts a program; give --allow-run if you trust the file");
  check_interrupt();
  const Account account = run_under_supervisor(launch);
  check_interrupt();
  if (account.failed_step != nullptr)
    fail("cannot {} {}: {}", account.failed_step, excerpt(launch.command[0], 200), std::strerror(account.error));
  Ending ending{std::nullopt, "", account.seconds, account.stopped.data(), account.stopped_a_job};
  if (account.timed_out) {
    ending.description = fmt::format("timed out after {:.3g} s", launch.timeout.value_or(0));
  } else if (WIFEXITED(account.status)) {
    ending.exit_code = WEXITSTATUS(account.status);
    ending.description = fmt::format("exited with code {}", WEXITSTATUS(account.status));
  } else {
    ending.description =
        fmt::format("was killed by signal {} ({})", WTERMSIG(account.status), strsignal(WTERMSIG(account.status)));
  }
  return ending;
}

std::string last_lines(const fs::path& path) {
  constexpr std::size_t kBytes = 2000;
  constexpr std::size_t kLines = 8;
  const Bytes bytes(path);
  const std::string_view text = trimmed(bytes.view());
  const std::string end =
      text.size() > kBytes ? "..." + std::string(text.substr(text.size() - kBytes)) : std::string(text);
  const auto lines = split_lines(end);
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kLines)))
    shown += "\n  | " + printable(trimmed(line));
  return shown;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace ordito::process
