#include "presets/presets.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "presets/settings.hpp"
#include "presets/support.hpp"
#include "process/child.hpp"
#include "protocol.hpp"

namespace ordito::presets {
namespace {

process::Conditions threads(const Choice& choice) {
  process::Conditions conditions = seeing_cpus(choice.cpus);
  if (choice.cpus > 1) conditions.add(for_pretended_cpus());
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS",
                           "RAYON_NUM_THREADS", "GOMAXPROCS"})
    conditions.environment[name] = std::to_string(choice.cpus);
  return conditions;
}

process::Conditions clock(const Choice& /*choice*/) {
  constexpr const char* kNewYear2020 = "1577836800";
  return with_library(
      {{{protocol::kClockAt, kNewYear2020}, {"SOURCE_DATE_EPOCH", users_or("SOURCE_DATE_EPOCH", kNewYear2020)}}});
}

/// That loads our `sitecustomize`, which sets the frameworks up as they are imported.
std::string python_path() { return before_users(support_file("python"), "PYTHONPATH", ":"); }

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

process::Conditions random(const Choice& choice) {
  const Seed seed = choice.seed;
  if (!seed.value) fail("the preset 'random' needs a --seed of 0 or more");
  return with_library(
      {{{protocol::kRandom, fmt::format("{:016x}", *seed.value)}, {protocol::kName, protocol::kFirstName}}});
}

// In the order of Preset.
const std::array<PresetInfo, names_of(Preset{}).size()> kPresets{{
    {"Fixes the hash seeds of Python, Perl and Qt", "hash-seed",
     "sets or dictionaries are walked in an order that a random hash seed decides",
     [](const Choice&) {
       return process::Conditions{{{"PYTHONHASHSEED", "0"}, {"PERL_HASH_SEED", "0"}, {"QT_HASH_SEED", "0"}}};
     }},
    {"Turns address randomisation off, as setarch -R does", "addresses",
     "the output depends on memory addresses, as when a container is ordered by pointer, or the stack is read "
     "uninitialised",
     [](const Choice&) { return process::Conditions{.fixed_addresses = true}; }},
    {"Shows the program one CPU, and runs it on one", "threads",
     "the output depends on the number of threads or their timing", threads},
    {"Stops the time of day at the start of 2020; sleeps and time-outs keep their length", "clock",
     "the output holds the date or time, or is seeded by it", clock},
    {"Sets the time zone to UTC", "timezone", "the output depends on the time zone",
     [](const Choice&) { return in_zone("UTC0"); }},
    {"Sets the locale to C.UTF-8", "locale",
     "the output depends on the locale, as in sorting, numbers or the width of text",
     [](const Choice&) { return in_locale("C.UTF-8"); }},
    {"Lists the entries of folders in the order of their names", "listing",
     "the output depends on the order in which the file system lists a folder",
     [](const Choice&) { return listing_folders(kSorted); }},
    {"Keeps glibc, OpenBLAS, MKL, NumPy and PyTorch to the instructions of x86-64-v2", "cpu-features",
     "a library picks code by the CPU's instruction sets, and each rounds in its own way",
     [](const Choice&) { return using_at_most(Instructions::v2); }},
    {"Makes the names from mkstemp, mkdtemp and mktemp(1) repeat", "temp-names",
     "the output holds a temporary file's name",
     [](const Choice&) {
       return with_library({{{protocol::kTemporaryNames, "1"}, {protocol::kName, protocol::kFirstName}}});
     }},
    {"Asks cuBLAS, TensorFlow, XLA and Triton for algorithms that repeat", "gpu-libraries",
     "a GPU library picks algorithms that do not repeat", gpu_libraries},
    {"Seeds Python, NumPy and PyTorch, and gives PyTorch exact kernels and its deterministic algorithms",
     "gpu-libraries",
     "PyTorch uses algorithms that do not repeat, or a generator of Python, NumPy or PyTorch has no seed", torch},
    {"Makes the floating-point atomicAdd exact in CUDA kernels, and their scans repeat", "gpu-kernels",
     "a kernel adds floating-point numbers in the order in which its threads arrive", atomics},
    {"Makes each CUDA launch wait for its kernel", "gpu-streams",
     "the output depends on the order of work on different streams, as when a wait is missing",
     [](const Choice&) {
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
  if (!choice.only.empty()) words.insert(words.end(), {"--only", choice.only});
  return shell_line(words) + " --";
}

std::string list_of(const Presets& presets) {
  std::vector<std::string> names;
  for (const Preset preset : presets) names.emplace_back(name_of(preset));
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
