#include "process/controls.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace ordito::embedded {
extern const char* const torch_preset;
}

namespace ordito::process {
namespace {

using Environment = std::map<std::string, std::string>;

std::string assignments(const Environment& environment) {
  std::vector<std::string> words;
  for (const auto& [name, value] : environment) words.push_back(name + "=" + shell_line(std::span(&value, 1)));
  return joined(words, " ");
}

Control by_environment(const std::string& id, const std::string& change, const std::string& summary,
                       const Environment& environment) {
  return {id, change, summary, assignments(environment), {environment}};
}

/// `value`, followed by what the user has in the same variable.
std::string before_users(const std::string& value, const char* name, const char* separator) {
  const std::string users = environment_value(name);
  return users.empty() ? value : value + separator + users;
}

std::string cublas_workspace() {
  const std::string users = environment_value("CUBLAS_WORKSPACE_CONFIG");
  return users.empty() ? ":4096:8" : users;
}

Control frozen_clock() {
  Control control{"clock",
                  "a frozen clock",
                  "the output holds the time, or is seeded by it",
                  "faketime -f '2020-01-01 00:00:00'",
                  {}};
  for (const char* folder : {"/usr/lib/" ORDITO_LIBRARY_ARCHITECTURE, "/usr/lib64", "/usr/lib", "/usr/local/lib"}) {
    const fs::path library = fs::path(folder) / "faketime/libfaketimeMT.so.1";
    if (!fs::exists(library)) continue;
    // Timers and sleeps keep working, since they use the monotonic clock.
    control.conditions.environment = {{"LD_PRELOAD", before_users(library, "LD_PRELOAD", ":")},
                                      {"FAKETIME", "2020-01-01 00:00:00"},
                                      {"FAKETIME_DONT_FAKE_MONOTONIC", "1"},
                                      {"NO_FAKE_STAT", "1"}};
    return control;
  }
  control.untried = "libfaketime is not installed";
  return control;
}

}  // namespace

std::vector<Control> standard_controls() {
  const Environment one_thread{{"OMP_NUM_THREADS", "1"},   {"OPENBLAS_NUM_THREADS", "1"}, {"MKL_NUM_THREADS", "1"},
                               {"NUMBA_NUM_THREADS", "1"}, {"RAYON_NUM_THREADS", "1"},    {"GOMAXPROCS", "1"}};
  const std::string threads = "threads finish in another order each time";
  return {
      by_environment("threads", "thread counts of 1", threads, one_thread),
      {"threads", "and only one CPU", threads, assignments(one_thread) + " taskset -c 0", {one_thread, true}},
      by_environment("hash-seed", "fixed hash seeds",
                     "sets or dictionaries are walked in an order that a random hash seed decides",
                     {{"PYTHONHASHSEED", "0"}, {"PERL_HASH_SEED", "0"}, {"QT_HASH_SEED", "0"}}),
      {"addresses",
       "no address randomisation",
       "the output depends on memory addresses, as when a container is ordered by pointer",
       "setarch -R",
       {{}, false, true}},
      by_environment("clock", "SOURCE_DATE_EPOCH", "the output holds the time", {{"SOURCE_DATE_EPOCH", "1577836800"}}),
      frozen_clock(),
      by_environment("gpu-libraries", "cuBLAS, TensorFlow, XLA", "a GPU library picks algorithms that do not repeat",
                     {{"CUBLAS_WORKSPACE_CONFIG", cublas_workspace()},
                      {"TF_DETERMINISTIC_OPS", "1"},
                      {"TF_CUDNN_DETERMINISTIC", "1"},
                      {"XLA_FLAGS", before_users("--xla_gpu_deterministic_ops=true", "XLA_FLAGS", " ")}}),
  };
}

TorchPreset::TorchPreset() { write_file(folder_.path() / "sitecustomize.py", embedded::torch_preset); }

Conditions TorchPreset::conditions(Seed seed) const {
  return {{{"PYTHONPATH", before_users(folder_.path(), "PYTHONPATH", ":")},
           {"ORDITO_TORCH_SEED", seed.value ? std::to_string(*seed.value) : "-1"},
           {"CUBLAS_WORKSPACE_CONFIG", cublas_workspace()}}};
}

bool TorchPreset::was_applied() const { return fs::exists(folder_.path() / "applied"); }

std::set<std::string> torch_warnings(std::string_view standard_error) {
  constexpr std::string_view kLead = "Warning: ";
  std::set<std::string> operations;
  for (const std::string_view line : split_lines(standard_error)) {
    const std::size_t end = std::min(line.find(" does not have a deterministic implementation"),
                                     line.find(" defaults to a non-deterministic algorithm"));
    const std::size_t lead = line.substr(0, end).rfind(kLead);
    if (end == std::string_view::npos || lead == std::string_view::npos) continue;
    operations.emplace(line.substr(lead + kLead.size(), end - lead - kLead.size()));
  }
  return operations;
}

}  // namespace ordito::process
