#include "process/conditions.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "protocol.hpp"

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

/// Without it, as under a small limit on file sizes, the command's processes still differ from each other.
void share_job() {
  constexpr int kUnusedNumber = 200;  // Scripts take low ones for themselves.
  const std::uint64_t stamp = std::random_device()();
  const Descriptor file(memfd_create("ordito-job", MFD_CLOEXEC));
  int number = -1;
  if (ftruncate(file.number(), sizeof(protocol::Job)) == 0 && write(file.number(), &stamp, sizeof stamp) > 0) {
    number = fcntl(file.number(), F_DUPFD, kUnusedNumber);
    if (number < 0) number = dup(file.number());
  }
  // Of one length, which would otherwise move the stack.
  setenv(protocol::kJob, fmt::format("{:010}:{:010}:{:010}", getpid(), number, stamp).c_str(), 1);
}

void put_first(const char* variable, const std::string& value) {
  const char* users = std::getenv(variable);
  setenv(variable, (users == nullptr || *users == 0 ? value : value + ":" + users).c_str(), 1);
}

void preload(const std::set<fs::path>& libraries) {
  for (const fs::path& library : libraries) {
    // LD_PRELOAD is split at spaces, and the search path is not.
    const bool by_name = library.string().find(' ') != std::string::npos;
    put_first("LD_PRELOAD", by_name ? library.filename() : library);
    if (by_name) put_first("LD_LIBRARY_PATH", library.parent_path());
  }
  // AddressSanitizer would refuse to come second.
  if (!libraries.empty()) put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace

bool Conditions::preloads_library(std::string_view name) const {
  return std::ranges::any_of(preloads, [&](const fs::path& library) { return library.filename() == name; });
}

void Conditions::add(const Conditions& more) {
  for (const auto& [name, value] : more.environment) environment[name] = value;
  preloads.insert(more.preloads.begin(), more.preloads.end());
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
  preload(conditions.preloads);
  if (conditions.environment.contains(protocol::kName) || conditions.environment.contains(protocol::kClockAt))
    share_job();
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
