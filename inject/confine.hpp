// How a program is chosen and confined. ordito does it to the command, and the preloaded library to one of its steps.
#pragma once

#include <regex.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace ordito::protocol {

/// The text after a shell's -c names the programs that it will start, and is not itself one of them.
inline bool is_shell_with_text(const char* const* words) {
  std::string_view program = words[0];
  program.remove_prefix(program.rfind('/') + 1);
  constexpr std::array<std::string_view, 5> kShells{"sh", "bash", "dash", "ksh", "zsh"};
  if (std::find(kShells.begin(), kShells.end(), program) == kShells.end()) return false;
  for (const char* const* word = words + 1; *word != nullptr; ++word) {
    const std::string_view option = *word;
    if (option.starts_with('-') && !option.starts_with("--") && option.find('c') != std::string_view::npos) return true;
    if (!option.starts_with('-') && !std::string_view(word[-1]).ends_with('o')) break;
  }
  return false;
}

/// Searches the start of the command line, with a space between its words.
inline bool is_chosen(const char* pattern, const char* const* words) {
  if (words == nullptr || words[0] == nullptr || is_shell_with_text(words)) return false;
  std::array<char, 8192> line{};
  std::size_t size = 0;
  for (const char* const* word = words; *word != nullptr && size + 2 < line.size(); ++word) {
    if (word != words) line[size++] = ' ';
    size += std::string_view(*word).copy(line.data() + size, line.size() - 1 - size);
  }
  regex_t compiled;
  if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return false;
  const bool matches = regexec(&compiled, line.data(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return matches;
}

/// Of the calling thread, which what it starts inherits. It asks the kernel, since the library may be pretending.
struct Confinement {
  Confinement() { syscall(SYS_sched_getaffinity, 0, sizeof cpus, &cpus); }

  /// From the one that it is on, so that jobs side by side do not all take the first.
  [[nodiscard]] bool keep_cpus(std::size_t most) const {
    cpu_set_t fewer = cpus;
    unsigned here = 0;
    syscall(SYS_getcpu, &here, nullptr, nullptr);
    for (std::size_t step = 0, kept = 0; step < CPU_SETSIZE; ++step) {
      const std::size_t cpu = (here + step) % CPU_SETSIZE;
      if (CPU_ISSET(cpu, &fewer) && ++kept > most) CPU_CLR(cpu, &fewer);
    }
    return syscall(SYS_sched_setaffinity, 0, sizeof fewer, &fewer) == 0;
  }

  [[nodiscard]] bool fix_addresses() const { return personality(persona | ADDR_NO_RANDOMIZE) >= 0; }

  void undo() const {
    syscall(SYS_sched_setaffinity, 0, sizeof cpus, &cpus);
    personality(persona);
  }

  static constexpr unsigned long kAsk = 0xffffffff;
  cpu_set_t cpus{};
  unsigned long persona = static_cast<unsigned long>(personality(kAsk));
};

}  // namespace ordito::protocol
