#include "presets/presets.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "presets/settings.hpp"
#include "presets/support.hpp"
#include "process/child.hpp"
#include "protocol.hpp"

namespace ordito::presets {
namespace {

process::Conditions switched_on(const char* name) { return {{{name, "1"}}}; }

/// Switches on a part of our library that gives each process values of its own.
process::Conditions per_process(const char* part) {
  return with_library({{{part, "1"}, {protocol::kName, protocol::kFirstName}}});
}

process::Conditions hash_seeds(const Choice& /*choice*/) {
  return {{{"PYTHONHASHSEED", "0"}, {"PERL_HASH_SEED", "0"}, {"QT_HASH_SEED", "0"}}};
}

process::Conditions threads(const Choice& choice) {
  process::Conditions conditions = seeing_cpus(choice.cpus);
  if (choice.cpus > 1) conditions.add(for_pretended_cpus());
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS",
                           "RAYON_NUM_THREADS", "GOMAXPROCS"})
    conditions.environment[name] = std::to_string(choice.cpus);
  return conditions;
}

process::Conditions turns(const Choice& choice) {
  process::Conditions conditions = choice.cpus > 1 ? threads(choice) : process::Conditions{};
  if (!can_take_turns()) return conditions;
  // Otherwise the number of threads follows the machine's load.
  conditions.add({.environment = {{"OMP_DYNAMIC", "false"}, {"MKL_DYNAMIC", "false"}},
                  .preloads = {support_file(protocol::kTurnsLibrary)}});
  if (!choice.regions.empty()) conditions.environment[protocol::kRegions] = joined(choice.regions, ",");
  if (!choice.alone.empty()) conditions.environment[protocol::kAlone] = joined(choice.alone, ",");
  return conditions;
}

process::Conditions clock(const Choice& /*choice*/) {
  constexpr const char* kNewYear2020 = "1577836800";
  return with_library(
      {{{protocol::kClockAt, kNewYear2020}, {"SOURCE_DATE_EPOCH", users_or("SOURCE_DATE_EPOCH", kNewYear2020)}}});
}

process::Conditions ticking_clock(const Choice& choice) {
  process::Conditions conditions = clock(choice);
  conditions.environment[protocol::kClockTicks] = "1";
  return conditions;
}

process::Conditions gpu_libraries(const Choice& /*choice*/) {
  // That pass gives wrong results for a scatter that subtracts. ordito_jax.py lets it run where it is right.
  constexpr const char* kXla = "--xla_gpu_deterministic_ops=true --xla_disable_hlo_passes=scatter_determinism_expander";
  // Anything but a flag there is the name of a file, which must stand alone. Our `sitecustomize` reads it.
  const std::string users = process::environment_value("XLA_FLAGS");
  const std::size_t first = users.find_first_not_of(" \t\r\n");
  const bool names_file = first != std::string::npos && users[first] != '-';
  return {{{"PYTHONPATH", python_path()},
           {protocol::kFixedChoices, "1"},
           {"CUBLAS_WORKSPACE_CONFIG", users_or("CUBLAS_WORKSPACE_CONFIG", ":4096:8")},
           {"TF_DETERMINISTIC_OPS", "1"},
           {"TF_CUDNN_DETERMINISTIC", "1"},
           {"ORDITO_XLA_FLAGS", kXla},
           {"XLA_FLAGS", names_file ? users : before_users(kXla, "XLA_FLAGS", " ")}}};
}

process::Conditions torch(const Choice& choice) {
  const Seed seed = choice.seed;
  process::Conditions conditions{{{"PYTHONPATH", python_path()},
                                  {protocol::kFixedChoices, "1"},
                                  {"ORDITO_TORCH_SEED", seed.value ? std::to_string(*seed.value) : "-1"},
                                  {"CUBLAS_WORKSPACE_CONFIG", users_or("CUBLAS_WORKSPACE_CONFIG", ":4096:8")}}};
  if (process::environment_value("CUBLAS_WORKSPACE_CONFIG").empty()) conditions.environment["ORDITO_SET_CUBLAS"] = "1";
  if (seed.value)
    conditions.add(
        with_library({{{"PYTHONHASHSEED", users_or("PYTHONHASHSEED", "0")}, {protocol::kName, protocol::kFirstName}}}));
  return conditions;
}

process::Conditions atomics(const Choice& /*choice*/) {
  if (!has_support_file("ordito-atomics"))
    fail("the presets 'atomics' and 'order' need an ordito that was built with the CUDA Toolkit");
  const std::string compiler = support_file("ordito-atomics");
  // nvcc hands it to a shell, in double quotes.
  if (compiler.find_first_of("\"$`\\") != std::string::npos)
    fail("nvcc cannot run {}, because of the characters in its path", compiler);
  const std::string cache = users_or("XDG_CACHE_HOME", process::environment_value("HOME") + "/.cache");
  const std::string flags = fmt::format(R"(--cicc-prefix="{0}" --ptxas-prefix="{0}")", compiler);
  const fs::path library = support_file(protocol::kAtomicsLibrary);
  // Caches know nothing of nvcc's environment, and would hand back what was built without the preset.
  return {
      .environment = {{"NVCC_APPEND_FLAGS", before_users(flags, "NVCC_APPEND_FLAGS", " ")},
                      {protocol::kAtomics, library},
                      {"PYTHONPATH", python_path()},
                      {"CUPY_COMPILE_WITH_PTX", "1"},
                      {"TRITON_DISABLE_LINE_INFO", "0"},
                      {"TORCH_EXTENSIONS_DIR",
                       users_or("TORCH_EXTENSIONS_DIR", cache + "/torch_extensions") + "/exact"},
                      {"CCACHE_EXTRAFILES", before_users(compiler, "CCACHE_EXTRAFILES", ":")},
                      {"SCCACHE_C_CUSTOM_CACHE_BUSTER", before_users("exact", "SCCACHE_C_CUSTOM_CACHE_BUSTER", ",")},
                      {"PIP_NO_CACHE_DIR", "1"},
                      {"UV_NO_CACHE", "1"}},
      .preloads = {library}};
}

process::Conditions order(const Choice& choice) {
  process::Conditions conditions = choice.presets.contains(Preset::atomics) ? process::Conditions{} : atomics(choice);
  conditions.environment[protocol::kOrder] = "1";
  return conditions;
}

process::Conditions random(const Choice& choice) {
  const Seed seed = choice.seed;
  if (!seed.value) fail("the preset 'random' needs a --seed of 0 or more");
  return with_library(
      {{{protocol::kRandom, fmt::format("{:016x}", *seed.value)}, {protocol::kName, protocol::kFirstName}}});
}

template <Preset preset>
bool if_varied(const Situation& now) {
  return now.varied.contains(preset);
}

template <bool Tally::*done>
bool if_seen(const Situation& now) {
  return !now.tally || (*now.tally).*done;
}

constexpr const char* kOfClock = "the output holds the date or time, or is seeded by it";
constexpr const char* kOfThreads = "the output depends on the number of threads or their timing";
constexpr const char* kUseAccumulator =
    "For a sum, <ordito/exact/sum.hpp> gives the same bits on any number of threads, and keeps the cores.";
constexpr const char* kMayBeRace =
    "The runs differ by more than noise or order, so this may be a data race, which one thread only hides. "
    "ThreadSanitizer would show it.";

constexpr Control kFilledHeap{.name = "filled-heap",
                              .cause = "unset-memory",
                              .summary = "the output holds uninitialised memory, such as a structure's padding",
                              .conditions = [](const Choice&) { return filling_heap(0); },
                              .caveat =
                                  "That is a bug, which fixed addresses would only hide. Valgrind's Memcheck or "
                                  "MemorySanitizer shows the place."};

constexpr Control kThreadLimit{
    .name = "thread-limit",
    .cause = "threads",
    .summary = "the output depends on the timing of OpenMP threads whose number the program sets itself",
    .conditions = [](const Choice&) { return switched_on("OMP_THREAD_LIMIT"); },
    .caveat =
        "Ask the program for one thread. The trial used OMP_THREAD_LIMIT=1, which is safe only if the program does not "
        "count on getting all that it asks for.",
    .if_noise = kUseAccumulator,
    .if_changed = kMayBeRace};

constexpr Control kFixedIds{
    .name = "fixed-ids",
    .cause = "process-id",
    .summary = "the output holds the process id, or is seeded by it",
    .conditions = [](const Choice&) { return per_process(protocol::kProcessIds); },
    .caveat = "No preset can fix process ids safely. Give the program a seed or a name of its own."};

constexpr Control kTickingClock{.name = "ticking-clock",
                                .cause = "clock",
                                .summary = kOfClock,
                                .conditions = ticking_clock,
                                .caveat =
                                    "The program fails under the preset clock, as when it divides by an elapsed time. "
                                    "Take the time out of its output, or give --ignore-lines."};

constexpr const char* kOfRandom =
    "the program draws on the system's random source, as for a missing seed or a generated identifier";
constexpr const char* kOfKeyedTables =
    "a random seed only reorders the output, as when a hash table is walked, or a list shuffled";
constexpr const char* kOfTimedTables =
    "a seed from the clock only reorders the output, as when a hash table is walked, or a list shuffled";
constexpr const char* kMaySumTable =
    "The runs differ only by noise, as when numbers are summed in the order of a hash table.";

constexpr Control kKernelRandom{
    .name = "kernel-random",
    .cause = "random",
    .summary = kOfRandom,
    .conditions = [](const Choice& choice) { return process::Conditions{.held = {.seed = choice.seed.value}}; },
    .likelihood = [](const Clues& clues) { return clues.is_static && !clues.is_noise ? 6 : 0; },
    .caveat = "It takes the kernel's start-up bytes, or asks the kernel itself as Go does, so no preset reaches it.",
    .if_noise = kMaySumTable,
    .of_tables = kOfKeyedTables};

constexpr Control kKernelDate{
    .name = "kernel-date",
    .cause = "clock",
    .summary = kOfClock,
    .conditions = [](const Choice&) { return process::Conditions{.held = {.date = true}}; },
    .likelihood = [](const Clues& clues) { return clues.is_static && clues.shows_date ? 10 : 0; },
    .caveat = "It asks the kernel itself, so the preset clock does not reach it. Take the time out of its output."};

constexpr const char* kAvoidTiming =
    "No preset can fix that safely. Give a search a limit of steps in place of a time limit, and a generator a seed. "
    "Where code is chosen by timing, have it estimated or stored, as with FFTW_ESTIMATE or FFTW's wisdom.";

constexpr Control kSteadyDurations{
    .name = "steady-durations",
    .cause = "elapsed-time",
    .summary = "the output depends on a measured time, from the differences of the time of day",
    // With the library of `clock`, since runs that differ here count as differing without that cure.
    .conditions = [](const Choice&) { return with_library({.held = {.date = true, .any_day = true}}); },
    .caveat = kAvoidTiming};

constexpr Control kSteadyTimers{
    .name = "steady-timers",
    .cause = "elapsed-time",
    .summary = "the output depends on a measured time, from the monotonic clock, the CPU's time or the cycle counter",
    .conditions = [](const Choice&) { return process::Conditions{.held = {.timers = true}}; },
    .likelihood =
        [](const Clues& clues) { return clues.shows_duration                   ? 8
                                        : clues.is_noise && clues.workers == 0 ? 4
                                                                               : 1; },
    .caveat = kAvoidTiming,
    .of_tables = kOfTimedTables};

process::Conditions steady_memory(const Choice& /*choice*/) {
  static const std::string kOnce(Bytes("/proc/meminfo").view());
  return {.held = {.meminfo = kOnce}};
}

constexpr Control kSteadyMemory{
    .name = "steady-memory",
    .cause = "free-memory",
    .summary = "the output depends on how much memory is free, as when that sets the size of a batch",
    .conditions = steady_memory,
    .caveat = "Give the program a size of its own."};

constexpr Control kAllCpus{.name = "threads",
                           .effect = "Shows the program the same number of CPUs everywhere",
                           .cause = "threads",
                           .summary = "the output depends on the number of threads, and not on their timing",
                           .applies =
                               [](const Situation& now) {
                                 return if_varied<Preset::threads>(now) && now.choice.cpus == 1 && now.usable_cpus > 1;
                               },
                           .adjust = [](Choice& choice, const Situation& now) { choice.cpus = now.usable_cpus; },
                           .if_noise = kUseAccumulator};

/// On one CPU, a number of threads that varied cannot be told from their timing.
const char* summary_of_threads(const Situation& now) {
  return if_varied<Preset::threads>(now) && now.usable_cpus == 1
             ? kOfThreads
             : "the output depends on the timing of threads or workers";
}

// In the order of Preset.
constexpr std::array kPresets{
    Control{.name = "hash-seed",
            .effect = "Fixes the hash seeds of Python, Perl and Qt",
            .cause = "hash-seed",
            .summary = "sets or dictionaries are walked in an order that a random hash seed decides",
            .conditions = hash_seeds,
            .likelihood =
                [](const Clues& clues) {
                  return !clues.seeds_hashes ? 0 : clues.only_reorders ? 9 : clues.is_noise ? 3 : 6;
                },
            .part_of = "random"},
    Control{
        .name = "addresses",
        .effect = "Turns address randomisation off, as setarch -R does",
        .cause = "addresses",
        .summary =
            "the output depends on memory addresses, as when a container is ordered by pointer, or the stack is read "
            "uninitialised",
        .conditions = [](const Choice&) { return process::Conditions{.fixed_addresses = true}; },
        .likelihood = [](const Clues& clues) { return clues.shows_pointer ? 9 : 3; },
        .hides = &kFilledHeap,  // Memory that was never set mostly holds old pointers.
        .caveat = kAddressesMove},
    Control{.name = "threads",
            .effect = "Shows the program one CPU, and runs it on one",
            .cause = "threads",
            .summary = kOfThreads,
            .conditions = threads,
            .likelihood = [](const Clues& clues) { return clues.workers > 0 && clues.is_noise ? 4 : 0; },
            .cheaper = &kAllCpus,
            .summary_in = summary_of_threads,
            .if_noise = kUseAccumulator,
            .if_changed = kMayBeRace},
    Control{.name = "turns",
            .effect = "Gives the threads of OpenMP and oneTBB a fixed order, and lets them keep their cores",
            .cause = "threads",
            .summary = "the output depends on the timing of threads in a parallel region",
            .conditions = turns,
            .applies = [](const Situation&) { return false; },  // It has a search of its own.
            .if_noise = kUseAccumulator},
    Control{.name = "clock",
            .effect = "Stops the time of day at the start of 2020; sleeps and time-outs keep their length",
            .cause = "clock",
            .summary = kOfClock,
            .conditions = clock,
            .likelihood = [](const Clues& clues) { return clues.shows_date       ? 9
                                                          : clues.shows_duration ? 7
                                                                                 : 2; },
            .hides = &kSteadyDurations,  // A time limit would never be reached.
            .stand_in = &kTickingClock,
            .of_tables = kOfTimedTables},
    Control{.name = "timezone",
            .effect = "Sets the time zone to UTC",
            .cause = "timezone",
            .summary = "the output depends on the time zone",
            .conditions = [](const Choice&) { return in_zone("UTC0"); },
            .applies = if_varied<Preset::timezone>},
    Control{.name = "locale",
            .effect = "Sets the locale to C.UTF-8",
            .cause = "locale",
            .summary = "the output depends on the locale, as in sorting, numbers or the width of text",
            .conditions = [](const Choice&) { return in_locale("C.UTF-8"); },
            .applies = if_varied<Preset::locale>},
    Control{.name = "listing",
            .effect = "Lists the entries of folders in the order of their names",
            .cause = "listing",
            .summary = "the output depends on the order in which the file system lists a folder",
            .conditions = [](const Choice&) { return listing_folders(kSorted); },
            .applies = if_seen<&Tally::listed_folders>},
    Control{.name = "cpu-features",
            .effect = "Keeps glibc, OpenBLAS, MKL, NumPy and PyTorch to the instructions of x86-64-v2",
            .cause = "cpu-features",
            .summary = "a library picks code by the CPU's instruction sets, and each rounds in its own way",
            .conditions = [](const Choice&) { return using_at_most(Instructions::v2); },
            .applies = if_varied<Preset::cpu_features>},
    Control{.name = "temp-names",
            .effect = "Makes the names from mkstemp, mkdtemp and mktemp(1) repeat",
            .cause = "temp-names",
            .summary = "the output holds a temporary file's name",
            .conditions = [](const Choice&) { return per_process(protocol::kTemporaryNames); },
            .applies = if_seen<&Tally::made_temporary_names>,
            .part_of = "random"},
    Control{.name = "gpu-libraries",
            .effect = "Asks cuBLAS, TensorFlow, XLA and Triton for algorithms that repeat",
            .cause = "gpu-libraries",
            .summary = "a GPU library picks algorithms that do not repeat",
            .conditions = gpu_libraries},
    Control{
        .name = "torch",
        .effect = "Seeds Python, NumPy and PyTorch, and gives PyTorch exact kernels and its deterministic algorithms",
        .cause = "gpu-libraries",
        .summary = "PyTorch uses algorithms that do not repeat, or a generator of Python, NumPy or PyTorch has no seed",
        .conditions = torch,
        // Without PyTorch it only seeds Python, which `random` does for any language.
        .applies = if_seen<&Tally::imported_torch>,
        .likelihood = [](const Clues& clues) { return clues.loads_torch && !clues.only_reorders ? 7 : 0; },
        .part_of = "random"},
    Control{.name = "atomics",
            .effect = "Makes the floating-point atomicAdd exact in CUDA kernels, and their scans repeat",
            .cause = "gpu-kernels",
            .summary = "a kernel adds floating-point numbers in the order in which its threads arrive",
            .conditions = atomics,
            .applies = [](const Situation&) { return false; }},  // A trace says whether it is needed.
    Control{.name = "order",
            .effect = "Does what atomics does, and gives counters, locks and swaps in CUDA kernels a fixed order",
            .cause = "gpu-kernels",
            .summary = "a kernel uses what its atomics return, in the order in which its threads arrive",
            .conditions = order,
            .applies = [](const Situation&) { return false; }},
    Control{.name = "gpu-streams",
            .effect = "Makes each CUDA launch wait for its kernel",
            .cause = "gpu-streams",
            .summary = "the output depends on the order of work on different streams, as when a wait is missing",
            .conditions = [](const Choice&) { return switched_on("CUDA_LAUNCH_BLOCKING"); }},
    Control{.name = "random",
            .effect = "Feeds the system's random source from the seed; never for programs that make keys",
            .cause = "random",
            .summary = kOfRandom,
            .conditions = random,
            .applies = [](const Situation& now) { return now.choice.seed.value.has_value(); },
            .likelihood = [](const Clues& clues) { return !clues.draws     ? 0
                                                          : clues.is_noise ? 2
                                                                           : kLikely; },
            .caveat = "Under the preset random, keys, tokens and identifiers become predictable, and the same in every "
                      "job. If the program makes any, give it a seed of its own instead.",
            .if_noise = kMaySumTable,
            .tried_with_secret_seed = true,
            .of_tables = kOfKeyedTables},
};

}  // namespace

std::vector<const char*> names_of(Preset /*unused*/) {
  std::vector<const char*> names(kPresets.size());
  std::ranges::transform(kPresets, names.begin(), &Control::name);
  return names;
}

Presets all_presets() {
  Presets all;
  while (all.size() < kPresets.size()) all.insert(static_cast<Preset>(all.size()));
  return all;
}

const Control& info_of(Preset preset) { return kPresets[static_cast<std::size_t>(preset)]; }

Controls rows_of(const Presets& presets) {
  Controls rows;
  for (const Preset preset : presets) rows.push_back(&info_of(preset));
  return rows;
}

Controls probes() {
  return {&kThreadLimit, &kFixedIds, &kFilledHeap, &kKernelRandom, &kKernelDate, &kSteadyTimers, &kSteadyMemory};
}

const char* const kSortTables =
    "If a hash table is walked, sort its keys first, or take a container with an order: BTreeMap or IndexMap in Rust, "
    "TreeMap or LinkedHashMap in Java, sorted keys in Go, maintain_order in Polars. A table that is keyed by addresses "
    "needs keys of its own.";

bool can_take_turns() { return has_support_file(protocol::kTurnsLibrary); }

process::Conditions conditions_of(const Choice& choice) {
  process::Conditions all;
  for (const Preset preset : choice.presets) all.add(info_of(preset).conditions(choice));
  return confined(all, choice.only);
}

std::string exec_line(const Choice& choice) {
  Presets others = choice.presets;
  const bool has_gpu = std::ranges::includes(others, gpu_presets());
  if (has_gpu) std::erase_if(others, [](Preset preset) { return gpu_presets().contains(preset); });
  const std::string list = list_of(others) + (has_gpu && !others.empty() ? "," : "") + (has_gpu ? kGpu : "");
  std::vector<std::string> words{"ordito", "exec", "--preset", list};
  if (choice.seed != kDefaultSeed)
    words.insert(words.end(), {"--seed", choice.seed.value ? std::to_string(*choice.seed.value) : "-1"});
  if (choice.cpus != 1) words.insert(words.end(), {"--cpus", std::to_string(choice.cpus)});
  if (!choice.regions.empty()) words.insert(words.end(), {"--regions", joined(choice.regions, ",")});
  if (!choice.alone.empty()) words.insert(words.end(), {"--alone", joined(choice.alone, ",")});
  if (!choice.only.empty()) words.insert(words.end(), {"--only", choice.only});
  return shell_line(words) + " --";
}

std::string list_of(const Presets& presets) { return list_of(rows_of(presets)); }

std::string list_of(const Controls& controls) {
  std::vector<std::string> names;
  for (const Control* control : controls) names.emplace_back(control->name);
  return joined(names, ",");
}

std::set<std::string> torch_warnings(std::string_view standard_error) {
  constexpr std::string_view kLead = "Warning: ";
  std::set<std::string> operations;
  for (const std::string_view line : split_lines(standard_error)) {
    const std::size_t end =
        std::min({line.find(" does not have a deterministic implementation"),
                  line.find(" defaults to a non-deterministic algorithm"), line.find(" has no exact kernel here")});
    const std::size_t lead = line.substr(0, end).rfind(kLead);
    if (end == std::string_view::npos || lead == std::string_view::npos) continue;
    operations.emplace(line.substr(lead + kLead.size(), end - lead - kLead.size()));
  }
  return operations;
}

}  // namespace ordito::presets
