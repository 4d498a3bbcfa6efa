#include "process/child.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ordito::process {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<int> noted_signal{0};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!changes.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool redirect(int descriptor, const char* path, int flags) {
  const int file = open(path, flags, 0666);
  return file == descriptor || (file >= 0 && dup2(file, descriptor) >= 0 && close(file) == 0);
}

bool pin_to_one_cpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

/// What a child that could not become the program sends back. `step` is a literal, at the same address in both.
struct StartFault {
  const char* step;
  int error;
};

/// Runs between fork and exec, where only system calls are safe. Returns only on failure, with the step that failed.
const char* become(const Launch& launch, char* const* arguments, char* const* environment) {
  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC;
  constexpr unsigned long kAskPersona = 0xffffffff;
  if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return "start a session for";
  if (!redirect(0, "/dev/null", O_RDONLY) || !redirect(1, launch.standard_output.c_str(), kWrite) ||
      !redirect(2, launch.standard_error.c_str(), kWrite)) {
    return "capture the output of";
  }
  if (chdir(launch.directory.c_str()) != 0) return "enter the folder for";
  if (launch.conditions.one_cpu && !pin_to_one_cpu()) return "set the CPU affinity of";
  if (launch.conditions.fixed_addresses &&
      personality(static_cast<unsigned long>(personality(kAskPersona)) | ADDR_NO_RANDOMIZE) < 0) {
    return "turn off address randomisation for";
  }
  execvpe(arguments[0], arguments, environment);
  return "start";
}

pid_t start(const Launch& launch) {
  std::vector<std::string> command = launch.command;
  std::vector<std::string> entries = environment_with(launch.conditions.environment);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> environment = pointers_to(entries);
  std::array<int, 2> channel{};
  if (pipe2(channel.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
  const pid_t child = fork();
  StartFault fault{"make a process for", errno};
  if (child == 0) {
    fault = {become(launch, arguments.data(), environment.data()), errno};
    _exit(write(channel[1], &fault, sizeof fault) < 0 ? 126 : 127);
  }
  close(channel[1]);
  const bool failed = child < 0 || read(channel[0], &fault, sizeof fault) > 0;
  close(channel[0]);
  if (!failed) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  fail("cannot {} {}: {}", fault.step, excerpt(command[0], 200), std::strerror(fault.error));
}

/// Waits until the child has ended or `stop()` holds. The child is not reaped, so its group's number stays its own.
template <class Stop>
bool wait_for(pid_t child, const Stop& stop) {
  for (std::chrono::microseconds pause(100);; pause = std::min(pause * 5 / 4, std::chrono::microseconds(20'000))) {
    siginfo_t info{};
    if (waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0)
      return true;
    if (stop()) return false;
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

void Conditions::add(const Conditions& more) {
  for (const auto& [name, value] : more.environment) environment[name] = value;
  one_cpu = one_cpu || more.one_cpu;
  fixed_addresses = fixed_addresses || more.fixed_addresses;
}

Ending run_child(const Launch& launch) {
  constexpr double kGraceSeconds = 1;
  check_interrupt();
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, the exit status would be lost.
  const auto started = Clock::now();
  const pid_t child = start(launch);
  const bool ended =
      wait_for(child, [&] { return noted_signal != 0 || seconds_since(started) > launch.timeout.value_or(1e300); });
  const double seconds = seconds_since(started);
  if (!ended) {
    kill(-child, SIGTERM);
    wait_for(child, [&] { return seconds_since(started) > seconds + kGraceSeconds; });
  }
  kill(-child, SIGKILL);
  int status = 0;
  if (waitpid(child, &status, 0) != child) fail("cannot wait for the command: {}", std::strerror(errno));
  check_interrupt();
  if (!ended) return {std::nullopt, fmt::format("timed out after {:.3g} s", launch.timeout.value_or(0)), seconds};
  if (WIFEXITED(status)) return {WEXITSTATUS(status), fmt::format("exited with code {}", WEXITSTATUS(status)), seconds};
  return {std::nullopt, fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status))),
          seconds};
}

std::string last_lines(const fs::path& path) {
  constexpr std::size_t kBytes = 2000;
  constexpr std::size_t kLines = 8;
  const Bytes bytes(path);
  const std::string_view text = trimmed(bytes.view());
  const auto lines = split_lines(text.substr(text.size() - std::min(text.size(), kBytes)));
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), kLines)))
    shown += "\n  | " + printable(trimmed(line));
  return shown;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

InterruptScope::InterruptScope() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], &action, &outer_[i]);
    if (kSignals[i] == SIGHUP && outer_[i].sa_handler == SIG_IGN) sigaction(SIGHUP, &outer_[i], nullptr);  // nohup
  }
}

InterruptScope::~InterruptScope() {
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &outer_[i], nullptr);
}

void check_interrupt() {
  if (noted_signal != 0) throw Interrupted{noted_signal};
}

}  // namespace ordito::process
