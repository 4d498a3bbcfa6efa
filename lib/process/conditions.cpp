#include "process/conditions.hpp"

#include <sched.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace ordito::process {
namespace {

/// From the one that it is on, so that jobs side by side do not all take the first.
bool keep_cpus(std::size_t most) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return false;
  for (std::size_t step = 0, kept = 0, here = std::max(sched_getcpu(), 0); step < CPU_SETSIZE; ++step) {
    const std::size_t cpu = (here + step) % CPU_SETSIZE;
    if (CPU_ISSET(cpu, &cpus) && ++kept > most) CPU_CLR(cpu, &cpus);
  }
  return sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

}  // namespace

void Conditions::add(const Conditions& more) {
  for (const auto& [name, value] : more.environment) environment[name] = value;
  if (more.cpus > 0) cpus = more.cpus;
  fixed_addresses = fixed_addresses || more.fixed_addresses;
}

const char* become(std::span<const std::string> command, const Conditions& conditions) {
  constexpr unsigned long kAskPersona = 0xffffffff;
  if (conditions.cpus > 0 && !keep_cpus(conditions.cpus)) return "set the CPU affinity of";
  if (conditions.fixed_addresses &&
      personality(static_cast<unsigned long>(personality(kAskPersona)) | ADDR_NO_RANDOMIZE) < 0)
    return "turn off address randomisation for";
  for (const auto& [name, value] : conditions.environment) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments(command.size() + 1);
  std::transform(command.begin(), command.end(), arguments.begin(),
                 [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  execvp(arguments[0], arguments.data());
  return "start";
}

std::size_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace ordito::process
