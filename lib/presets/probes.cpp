#include "presets/probes.hpp"

#include "presets/presets.hpp"
#include "presets/settings.hpp"
#include "protocol.hpp"

namespace ordito::presets {

// The thread's cache hands blocks out without filling them.
const Probe kUnsetMemory{
    "filled-heap", "unset-memory", "the output holds uninitialised memory, such as a structure's padding",
    "That is a bug, which fixed addresses would only hide. Valgrind's Memcheck or MemorySanitizer shows the place.",
    [] {
      return process::Conditions{
          {{"GLIBC_TUNABLES",
            before_users("glibc.malloc.tcache_count=0:glibc.malloc.perturb=255", "GLIBC_TUNABLES", ":")}}};
    }};

const Probe kOwnThreadCount{
    "thread-limit", "threads",
    "the output depends on the timing of OpenMP threads whose number the program sets itself",
    "Ask the program for one thread. The trial used OMP_THREAD_LIMIT=1, which is safe only if the program does not "
    "count on getting all that it asks for.",
    [] {
      return process::Conditions{{{"OMP_THREAD_LIMIT", "1"}}};
    }};

const Probe kProcessIds{
    "fixed-ids", "process-id", "the output holds the process id, or is seeded by it",
    "No preset can fix process ids safely. Give the program a seed or a name of its own.", [] {
      return with_library({{{protocol::kProcessIds, "1"}, {protocol::kName, protocol::kFirstName}}});
    }};

const Probe kTickingClock{
    "ticking-clock", "clock", "the output holds the date or time, or is seeded by it",
    "The program fails under the preset clock, as when it divides by an elapsed time. Take the time out of its output, "
    "or give --ignore-lines.",
    [] {
      process::Conditions conditions = conditions_of({{Preset::clock}});
      conditions.environment[protocol::kClockTicks] = "1";
      return conditions;
    }};

}  // namespace ordito::presets
