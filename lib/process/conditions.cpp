#include "process/conditions.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "confine.hpp"
#include "protocol.hpp"

namespace ordito::process {
namespace {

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

void set_variables(const Conditions& conditions) {
  for (const auto& [name, value] : conditions.environment) setenv(name.c_str(), value.c_str(), 1);
  for (const auto& [name, value] : variables_to_preload(conditions.preloads)) setenv(name.c_str(), value.c_str(), 1);
}

std::map<std::string, std::string> own_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  return variables;
}

/// Leaves what `waiting` would change for the preloaded library to put in place.
void put_off(const Conditions& waiting, const std::string& only) {
  const std::map<std::string, std::string> before = own_variables();
  set_variables(waiting);
  for (const auto& [name, value] : own_variables()) {
    const auto old = before.find(name);
    if (old != before.end() && old->second == value && !waiting.environment.contains(name)) continue;
    if (name == protocol::kName) continue;  // Names are handed down from the first process.
    setenv((std::string(protocol::kThen) + name).c_str(), value.c_str(), 1);
    unsetenv(name.c_str());
    if (old == before.end()) continue;
    for (const std::string& kept : {name, std::string(protocol::kWas) + name})
      setenv(kept.c_str(), old->second.c_str(), 1);
  }
  if (waiting.fixed_addresses) setenv(protocol::kOnlyFixesAddresses, "1", 1);
  setenv(protocol::kOnly, only.c_str(), 1);
}

/// The kernel puts the variables, and a pointer to each, on top of the stack. It aligns the two parts to 16 bytes.
void pad_environment() {
  constexpr std::size_t kRoundSize = 16384;
  unsetenv("_");  // The path of ordito, which a shell would replace.
  unsetenv("ORDITO_EVEN");
  setenv("ORDITO_PADDING", "", 1);
  const auto entries = [] {
    std::size_t count = 0;
    while (environ[count] != nullptr) ++count;
    return std::span(environ, count);
  };
  if (entries().size() % 2 != 0) setenv("ORDITO_EVEN", "", 1);
  std::size_t size = 0;
  for (const std::string_view entry : entries()) size += entry.size() + 1 + sizeof(char*);
  setenv("ORDITO_PADDING", std::string(kRoundSize - size % kRoundSize, '.').c_str(), 1);
}

std::vector<char*> pointers_to(std::span<const std::string> words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return pointers;
}

}  // namespace

std::map<std::string, std::string> variables_to_preload(const std::set<fs::path>& libraries) {
  std::map<std::string, std::string> variables;
  const auto put_first = [&](const char* name, const std::string& value) {
    const char* users = std::getenv(name);
    std::string& all = variables.try_emplace(name, users == nullptr ? "" : users).first->second;
    all = all.empty() ? value : value + ":" + all;
  };
  for (const fs::path& library : libraries) {
    // LD_PRELOAD is split at spaces, and the search path is not.
    const bool by_name = library.string().find(' ') != std::string::npos;
    put_first("LD_PRELOAD", by_name ? library.filename() : library);
    if (by_name) put_first("LD_LIBRARY_PATH", library.parent_path());
  }
  // AddressSanitizer would refuse to come second.
  if (!libraries.empty()) put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
  return variables;
}

void check_only(const std::string& pattern) {
  regex_t compiled;
  const int error = regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB);
  if (error == 0) return regfree(&compiled);
  std::array<char, 200> cause{};
  regerror(error, &compiled, cause.data(), cause.size());
  fail("{} is no regular expression: {}", excerpt(pattern), cause.data());
}

bool is_chosen(const std::string& pattern, std::span<const std::string> command) {
  return protocol::is_chosen(pattern.c_str(), pointers_to(command).data());
}

bool Conditions::preloads_library(std::string_view name) const {
  return std::ranges::any_of(preloads, [&](const fs::path& library) { return library.filename() == name; });
}

void Conditions::add(const Conditions& more) {
  for (const auto& [name, value] : more.environment) {
    // The later of two tunables wins by itself.
    const bool is_list = name == "GLIBC_TUNABLES" && environment.contains(name);
    environment[name] = is_list ? environment[name] + ":" + value : value;
  }
  if (!more.only.empty()) only = more.only;
  confined.insert(confined.end(), more.confined.begin(), more.confined.end());
  preloads.insert(more.preloads.begin(), more.preloads.end());
  if (more.cpus > 0) cpus = more.cpus;
  fixed_addresses = fixed_addresses || more.fixed_addresses;
  if (!more.held.is_any()) return;
  held = {more.held.seed ? more.held.seed : held.seed,
          held.timers || more.held.timers,
          held.date || more.held.date,
          more.held.meminfo.empty() ? held.meminfo : more.held.meminfo,
          more.held.only,
          more.held.is_idle,
          more.held.plain_seconds,
          held.any_day || more.held.any_day};
}

const char* become(std::span<const std::string> command, const Conditions& conditions) {
  Conditions now = conditions;
  Conditions waiting;
  const bool waits = !conditions.only.empty() && !is_chosen(conditions.only, command);
  for (const Conditions& some : conditions.confined) (waits ? waiting : now).add(some);
  for (const fs::path& library : now.preloads) waiting.preloads.erase(library);

  const protocol::Confinement confinement;
  // Where it only waits, this finds out now whether the system allows it.
  if ((now.fixed_addresses || waiting.fixed_addresses) && !confinement.fix_addresses())
    return "turn off address randomisation for";
  if (!now.fixed_addresses && waiting.fixed_addresses) confinement.undo();
  if (now.cpus > 0 && !confinement.keep_cpus(now.cpus)) return "set the CPU affinity of";
  set_variables(now);
  if (waits) put_off(waiting, conditions.only);
  const auto needs_job = [](const Conditions& some) {
    return some.environment.contains(protocol::kName) || some.environment.contains(protocol::kClockAt);
  };
  if (needs_job(now) || needs_job(waiting)) share_job();
  if (now.fixed_addresses || waiting.fixed_addresses) pad_environment();
  const std::vector<char*> arguments = pointers_to(command);
  execvp(arguments[0], arguments.data());
  return "start";
}

std::size_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace ordito::process
