// What can be read and changed of a thread that ptrace has stopped.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace ordito::process::tracee {

[[nodiscard]] __ptrace_syscall_info call_of(pid_t thread);

void read(pid_t thread, std::uint64_t address, void* to, std::size_t bytes);
void write(pid_t thread, std::uint64_t address, const void* from, std::size_t bytes);

template <class T>
[[nodiscard]] T get(pid_t thread, std::uint64_t address) {
  T value{};
  read(thread, address, &value, sizeof value);
  return value;
}

template <class T>
void put(pid_t thread, std::uint64_t address, const T& value) {
  if (address != 0) write(thread, address, &value, sizeof value);
}

/// The words of a file of /proc such as cmdline.
[[nodiscard]] std::vector<std::string> words_in(pid_t process, const char* file);
[[nodiscard]] std::string link_of(pid_t thread, int descriptor);
/// Where a link of /proc leads, or led before that was removed.
[[nodiscard]] std::string target_of(const std::string& link);

struct Place {
  off_t position = 0;
  bool appends = false;
};

[[nodiscard]] Place place_of(pid_t thread, int descriptor);

/// For a process that has just loaded a program: the address of that entry of its auxiliary vector, or 0.
[[nodiscard]] std::uint64_t auxiliary_entry(pid_t process, std::uint64_t type);

// These four act on x86-64 alone.

/// For a thread that is leaving a system call.
void set_result(pid_t thread, std::uint64_t value);
/// For a thread in a system call. `place` counts from 0 to 3.
void set_argument(pid_t thread, std::size_t place, std::uint64_t value);
/// If the thread has faulted on an instruction that reads the cycle counter, it goes on as if that had given `cycles`.
[[nodiscard]] bool answer_cycle_counter(pid_t thread, std::uint64_t cycles);
/// Only a traced thread is woken by a signal that it ignores. A wait that this has cut short starts again, at
/// its full length.
void hide_ignored_signal(pid_t thread, int signal);

}  // namespace ordito::process::tracee
