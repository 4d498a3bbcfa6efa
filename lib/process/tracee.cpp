#include "process/tracee.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

namespace ordito::process::tracee {
namespace {

iovec there(std::uint64_t address, std::size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

__ptrace_syscall_info call_of(pid_t thread) {
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
  return call;
}

void read(pid_t thread, std::uint64_t address, void* to, std::size_t bytes) {
  const std::array places{iovec{to, bytes}, there(address, bytes)};
  process_vm_readv(thread, places.data(), 1, &places[1], 1, 0);
}

void write(pid_t thread, std::uint64_t address, const void* from, std::size_t bytes) {
  const std::array places{iovec{const_cast<void*>(from), bytes}, there(address, bytes)};
  process_vm_writev(thread, places.data(), 1, &places[1], 1, 0);
}

std::vector<std::string> words_in(pid_t process, const char* file) {
  std::ifstream stream(fmt::format("/proc/{}/{}", process, file));
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
  return words;
}

std::string link_of(pid_t thread, int descriptor) { return fmt::format("/proc/{}/fd/{}", thread, descriptor); }

std::string target_of(const std::string& link) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::error_code ignored;
  std::string path = std::filesystem::read_symlink(link, ignored);
  if (path.ends_with(kDeleted)) path.resize(path.size() - kDeleted.size());
  return path;
}

/// proc(5): "pos: DECIMAL", and then "flags: OCTAL".
Place place_of(pid_t thread, int descriptor) {
  std::string key;
  off_t position = 0;
  unsigned flags = 0;
  std::ifstream(fmt::format("/proc/{}/fdinfo/{}", thread, descriptor)) >> key >> position >> key >> std::oct >> flags;
  return {position, (flags & O_APPEND) != 0};
}

/// The stack has the count of arguments, two lists that end in 0, and then pairs of a type and a value.
std::uint64_t auxiliary_entry(pid_t process, std::uint64_t type) {
  const __ptrace_syscall_info call = call_of(process);
  if ((call.arch & 0x80000000) == 0) return 0;  // Its words are not of 64 bits.
  const auto word = [&](std::uint64_t address) { return get<std::uint64_t>(process, address); };
  std::uint64_t at = call.stack_pointer + 8 * (word(call.stack_pointer) + 2);
  while (word(at) != 0) at += 8;
  for (at += 8; word(at) != 0; at += 16) {
    if (word(at) == type) return at;
  }
  return 0;
}

#ifdef __x86_64__

static user_regs_struct registers_of(pid_t thread) {
  user_regs_struct registers{};
  ptrace(PTRACE_GETREGS, thread, nullptr, &registers);
  return registers;
}

void set_result(pid_t thread, std::uint64_t value) {
  user_regs_struct registers = registers_of(thread);
  registers.rax = value;
  ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

void set_argument(pid_t thread, std::size_t place, std::uint64_t value) {
  user_regs_struct registers = registers_of(thread);
  *std::array{&registers.rdi, &registers.rsi, &registers.rdx, &registers.r10}.at(place) = value;
  ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
}

bool answer_cycle_counter(pid_t thread, std::uint64_t cycles) {
  siginfo_t signal{};
  ptrace(PTRACE_GETSIGINFO, thread, nullptr, &signal);
  user_regs_struct registers = registers_of(thread);
  const auto code = get<std::array<char, 3>>(thread, registers.rip);
  const std::string_view start(code.data(), code.size());
  const bool gives_cpu = start == "\x0f\x01\xf9";  // rdtscp
  if (signal.si_code != SI_KERNEL || (!gives_cpu && !start.starts_with("\x0f\x31"))) return false;
  registers.rax = cycles & 0xffffffff;
  registers.rdx = cycles >> 32;
  if (gives_cpu) registers.rcx = 0;
  registers.rip += gives_cpu ? 3 : 2;
  return ptrace(PTRACE_SETREGS, thread, nullptr, &registers) == 0;
}

void hide_ignored_signal(pid_t thread, int signal) {
  constexpr std::int64_t kRestartUnlessHandled = -514;  // The kernel's ERESTARTNOHAND.
  const user_regs_struct registers = registers_of(thread);
  if (static_cast<std::int64_t>(registers.orig_rax) < 0 || static_cast<std::int64_t>(registers.rax) != -EINTR) return;
  bool is_ignored = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH;
  std::ifstream status(fmt::format("/proc/{}/status", thread));
  for (std::string key; status >> key;) {
    std::uint64_t mask = 0;
    if ((key == "SigIgn:" || key == "SigCgt:") && status >> std::hex >> mask && (mask >> (signal - 1) & 1) != 0)
      is_ignored = key == "SigIgn:";
  }
  if (is_ignored) set_result(thread, static_cast<std::uint64_t>(kRestartUnlessHandled));
}

#else

void set_result(pid_t /*thread*/, std::uint64_t /*value*/) {}
void set_argument(pid_t /*thread*/, std::size_t /*place*/, std::uint64_t /*value*/) {}
bool answer_cycle_counter(pid_t /*thread*/, std::uint64_t /*cycles*/) { return false; }
void hide_ignored_signal(pid_t /*thread*/, int /*signal*/) {}

#endif

}  // namespace ordito::process::tracee
