#include "presets/presets.hpp"

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "presets/support.hpp"
#include "process/child.hpp"
#include "protocol.hpp"

namespace ordito::presets {
namespace {

/// `value`, followed by what the user has in the same variable.
std::string before_users(const std::string& value, const char* name, const char* separator) {
  const std::string users = process::environment_value(name);
  return users.empty() ? value : value + separator + users;
}

std::string users_or(const char* name, const std::string& otherwise) {
  const std::string users = process::environment_value(name);
  return users.empty() ? otherwise : users;
}

process::Conditions with_library(const process::Conditions& settings) {
  process::Conditions conditions = idle_library();
  conditions.add(settings);
  return conditions;
}

process::Conditions threads(Seed /*seed*/) {
  process::Conditions conditions = seeing_cpus(1);
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS",
                           "RAYON_NUM_THREADS", "GOMAXPROCS"})
    conditions.environment[name] = "1";
  return conditions;
}

process::Conditions clock(Seed /*seed*/) {
  constexpr const char* kNewYear2020 = "1577836800";
  return with_library(
      {{{protocol::kClockAt, kNewYear2020}, {"SOURCE_DATE_EPOCH", users_or("SOURCE_DATE_EPOCH", kNewYear2020)}}});
}

process::Conditions gpu_libraries(Seed /*seed*/) {
  return {{{"CUBLAS_WORKSPACE_CONFIG", users_or("CUBLAS_WORKSPACE_CONFIG", ":4096:8")},
           {"TF_DETERMINISTIC_OPS", "1"},
           {"TF_CUDNN_DETERMINISTIC", "1"},
           {"XLA_FLAGS", before_users("--xla_gpu_deterministic_ops=true", "XLA_FLAGS", " ")}}};
}

process::Conditions torch(Seed seed) {
  process::Conditions conditions{{{"PYTHONPATH", before_users(support_file("python"), "PYTHONPATH", ":")},
                                  {"ORDITO_TORCH_SEED", seed.value ? std::to_string(*seed.value) : "-1"},
                                  {"CUBLAS_WORKSPACE_CONFIG", users_or("CUBLAS_WORKSPACE_CONFIG", ":4096:8")}}};
  if (process::environment_value("CUBLAS_WORKSPACE_CONFIG").empty()) conditions.environment["ORDITO_SET_CUBLAS"] = "1";
  if (seed.value)
    conditions.add(
        with_library({{{"PYTHONHASHSEED", users_or("PYTHONHASHSEED", "0")}, {protocol::kName, protocol::kFirstName}}}));
  return conditions;
}

process::Conditions atomics(Seed /*seed*/) {
  if (!has_support_file("ordito-atomics"))
    fail("the preset 'atomics' needs an ordito that was built with the CUDA Toolkit");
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
                      {"TORCH_EXTENSIONS_DIR",
                       users_or("TORCH_EXTENSIONS_DIR", cache + "/torch_extensions") + "/exact"},
                      {"CCACHE_EXTRAFILES", before_users(compiler, "CCACHE_EXTRAFILES", ":")},
                      {"SCCACHE_C_CUSTOM_CACHE_BUSTER", before_users("exact", "SCCACHE_C_CUSTOM_CACHE_BUSTER", ",")},
                      {"PIP_NO_CACHE_DIR", "1"},
                      {"UV_NO_CACHE", "1"}},
      .preloads = {library}};
}

process::Conditions random(Seed seed) {
  if (!seed.value) fail("the preset 'random' needs a --seed of 0 or more");
  return with_library(
      {{{protocol::kRandom, fmt::format("{:016x}", *seed.value)}, {protocol::kName, protocol::kFirstName}}});
}

// In the order of Preset.
const std::array<PresetInfo, names_of(Preset{}).size()> kPresets{{
    {"Fixes the hash seeds of Python, Perl and Qt", "hash-seed",
     "sets or dictionaries are walked in an order that a random hash seed decides",
     [](Seed) {
       return process::Conditions{{{"PYTHONHASHSEED", "0"}, {"PERL_HASH_SEED", "0"}, {"QT_HASH_SEED", "0"}}};
     }},
    {"Turns address randomisation off, as setarch -R does", "addresses",
     "the output depends on memory addresses, as when a container is ordered by pointer",
     [](Seed) { return process::Conditions{.fixed_addresses = true}; }},
    {"Shows the program one CPU, and runs it on one", "threads",
     "the output depends on the number of threads or their timing", threads},
    {"Stops the time of day at the start of 2020; sleeps and time-outs keep their length", "clock",
     "the output holds the date or time, or is seeded by it", clock},
    {"Asks cuBLAS, TensorFlow and XLA for algorithms that repeat", "gpu-libraries",
     "a GPU library picks algorithms that do not repeat", gpu_libraries},
    {"Seeds Python, NumPy and PyTorch, and gives PyTorch exact kernels and its deterministic algorithms",
     "gpu-libraries",
     "PyTorch uses algorithms that do not repeat, or a generator of Python, NumPy or PyTorch has no seed", torch},
    {"Makes the floating-point atomicAdd exact in CUDA kernels", "gpu-kernels",
     "a kernel adds floating-point numbers in the order in which its threads arrive", atomics},
    {"Makes each CUDA launch wait for its kernel", "gpu-streams",
     "the output depends on the order of work on different streams, as when a wait is missing",
     [](Seed) {
       return process::Conditions{{{"CUDA_LAUNCH_BLOCKING", "1"}}};
     }},
    {"Feeds the system's random source from the seed; never for programs that make keys", "random",
     "the program draws on the system's random source, as for a missing seed or a generated identifier", random},
}};

}  // namespace

Presets all_presets() {
  Presets all;
  while (all.size() < kPresets.size()) all.insert(static_cast<Preset>(all.size()));
  return all;
}

const PresetInfo& info_of(Preset preset) { return kPresets[static_cast<std::size_t>(preset)]; }

process::Conditions conditions_of(const Presets& presets, Seed seed) {
  process::Conditions all;
  for (const Preset preset : presets) all.add(info_of(preset).conditions(seed));
  return all;
}

std::string list_of(const Presets& presets) {
  std::vector<std::string> names;
  for (const Preset preset : presets) names.emplace_back(name_of(preset));
  return joined(names, ",");
}

process::Conditions idle_library() { return {.preloads = {support_file(protocol::kLibrary)}}; }

process::Conditions seeing_cpus(std::size_t count) {
  return with_library({{{protocol::kCpus, std::to_string(count)}}, count});
}

process::Conditions for_pretended_cpus() {
  const std::string policy = users_or("OMP_WAIT_POLICY", "passive");
  return {{{"OMP_WAIT_POLICY", policy},
           {"MKL_DYNAMIC", users_or("MKL_DYNAMIC", "false")},
           {"OPENBLAS_THREAD_TIMEOUT", users_or("OPENBLAS_THREAD_TIMEOUT", "4")}}};
}

process::Conditions shifted_clock(std::int64_t seconds) {
  return with_library({{{protocol::kClockShift, std::to_string(seconds)}}});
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
