#include "names.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "arith/random.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

struct Counts {
  std::atomic<std::uint64_t> drawn;
  std::atomic<std::uint64_t> threads;
  std::atomic<std::uint64_t> forks;
  std::array<std::atomic<std::uint32_t>, 1000> programs;
};

struct Owner {
  Name name;
  Counts* counts;
};

/// What a count is of. Those of programs come after these.
enum Kind : std::uint64_t { kThread = 1, kFork, kCommon, kRank, kTaken, kAlone, kProgram };

thread_local Owner own;
/// For the threads that we did not start, such as those of timers, and for those that are ending.
Owner common;
pthread_key_t ending;

Name child_of(Name parent, std::uint64_t kind, std::uint64_t count) {
  return kernels::mix(kernels::mix(kernels::mix(parent) + kind) + count);
}

Counts* new_counts() {
  void* memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Counts*>(memory);
}

void free_counts(void* counts) {
  own = {};
  munmap(counts, sizeof(Counts));
}

/// How many have claimed it before; -1 if the job has no room to say.
std::int64_t claim(protocol::Job& job, Name name) {
  constexpr std::size_t kMostProbes = 1000;
  const std::uint64_t hash = kernels::mix(name + 1) | 1;
  for (std::size_t probe = 0; probe < kMostProbes; ++probe) {
    protocol::Job::Claim& place = job.claims[((hash >> 1) + probe) % job.claims.size()];
    std::uint64_t held = 0;
    if (place.name_hash.compare_exchange_strong(held, hash) || held == hash)
      return static_cast<std::int64_t>(place.count++);
  }
  return -1;
}

/// Schedulers differ in how they begin the name of a task's number, and hardly in how they end it. ordito_seeds.py has
/// the same rule.
bool numbers_a_task(std::string_view entry) {
  const std::size_t sign = entry.find('=');
  if (entry.find_first_not_of("0123456789", sign + 1) != std::string_view::npos) return false;
  if (entry.find_first_not_of('0', sign + 1) == std::string_view::npos) return false;
  entry.remove_suffix(entry.size() - std::min(sign, entry.size()));
  return std::ranges::any_of(std::array{"TASK_ID", "ARRAYID", "ARRAY_ID", "ARRAYINDEX", "ARRAY_INDEX", "TASK_INDEX",
                                        "JOBINDEX", "JOB_INDEX", "COMPLETION_INDEX"},
                             [&](const char* end) { return entry.ends_with(end); });
}

Name name_of_program() {
  Name name = std::strtoull(settings().name, nullptr, 16);
  for (char** entry = environ; *entry != nullptr; ++entry) name += numbers_a_task(*entry) ? hash_of(*entry) : 0;
  // A launcher gives all its ranks one environment, and they would claim in any order.
  bool has_rank = false;
  for (const char* variable : {"RANK", "NODE_RANK", "LOCAL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    const char* rank = value_in(environ, variable);
    has_rank = has_rank || rank != nullptr;
    if (rank != nullptr && *rank != '\0' && std::strcmp(rank, "0") != 0)
      name = child_of(name + hash_of(variable), kRank, hash_of(rank));
  }
  if (shared_job() == nullptr && has_rank) return name;
  const std::int64_t earlier = shared_job() == nullptr ? -1 : claim(*shared_job(), name);
  if (earlier >= 0) return earlier == 0 ? name : child_of(name, kTaken, earlier);
  // With no way to know, it is better not to repeat between runs than to repeat another process.
  Name chance = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(&chance, reinterpret_cast<const void*>(getauxval(AT_RANDOM)), sizeof chance);
  return child_of(name, kAlone, chance);
}

void name_process(Name name) {
  if (Counts* counts = new_counts()) {
    if (common.counts != nullptr) munmap(common.counts, sizeof(Counts));
    common = {child_of(name, kCommon, 0), counts};
  }
  adopt_name(name);
  spell(name, settings().name);
}

const Owner& owner() {
  if (common.counts == nullptr) {
    pthread_key_create(&ending, free_counts);
    name_process(name_of_program());
    if (common.counts == nullptr) std::abort();
  }
  return own.counts != nullptr ? own : common;
}

__attribute__((constructor)) void start_names() {
  if (!has_names()) return;
  owner();
  static thread_local Name of_child;
  pthread_atfork([] { of_child = child_of(owner().name, kFork, ++owner().counts->forks); }, nullptr,
                 [] { name_process(of_child); });
}

}  // namespace

bool has_names() { return settings().name != nullptr; }

Stretch take_from_stream(std::uint64_t count) { return {owner().name, owner().counts->drawn.fetch_add(count)}; }

Name process_name() {
  owner();
  return common.name;
}

Name next_thread_name() { return child_of(owner().name, kThread, ++owner().counts->threads); }

Name next_program_name(std::string_view program) {
  auto& counts = owner().counts->programs;
  const std::size_t place = hash_of(program) % counts.size();
  return child_of(owner().name, kProgram + place, ++counts[place]);
}

void adopt_name(Name name) {
  if (own.counts != nullptr) free_counts(own.counts);
  own = {name, new_counts()};
  pthread_setspecific(ending, own.counts);
}

void spell(Name name, char* digits) {
  for (int i = 0; i < 16; ++i) digits[i] = "0123456789abcdef"[name >> (60 - 4 * i) & 15];
}

}  // namespace ordito::inject
