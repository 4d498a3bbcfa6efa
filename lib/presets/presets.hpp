// Conditions that each remove one source of differences between runs. presets.cpp has the table.
#pragma once

#include <array>
#include <set>

#include "base/seed.hpp"
#include "process/conditions.hpp"

namespace ordito::presets {

/// The narrow ones come before those that also hide their causes, as `random` fixes the hash seed too.
enum class Preset {
  hash_seed,
  addresses,
  threads,
  clock,
  timezone,
  locale,
  listing,
  cpu_features,
  temp_names,
  gpu_libraries,
  torch,
  atomics,
  gpu_streams,
  random
};

constexpr auto names_of(Preset /*unused*/) {
  return std::array{"hash-seed",    "addresses",  "threads",       "clock", "timezone", "locale",      "listing",
                    "cpu-features", "temp-names", "gpu-libraries", "torch", "atomics",  "gpu-streams", "random"};
}

using Presets = std::set<Preset>;

/// The one name for all that makes GPU results repeat.
constexpr const char* kGpu = "gpu";
inline Presets gpu_presets() { return {Preset::gpu_libraries, Preset::torch, Preset::atomics}; }

constexpr Seed kDefaultSeed{1234};

/// What the user asks for.
struct Choice {
  Presets presets;
  Seed seed = kDefaultSeed;
  std::size_t cpus = 1;   ///< That `threads` shows.
  std::string only = {};  ///< If given, chooses the programs that the presets act on.
};

struct PresetInfo {
  const char* effect;
  const char* cause;    ///< The id of what is at fault if it makes runs equal.
  const char* summary;  ///< Of that cause.
  process::Conditions (*conditions)(const Choice& choice);
};

[[nodiscard]] Presets all_presets();
[[nodiscard]] const PresetInfo& info_of(Preset preset);
[[nodiscard]] process::Conditions conditions_of(const Choice& choice);
/// The words that go before a command.
[[nodiscard]] std::string exec_line(const Choice& choice);
/// As --preset takes them.
[[nodiscard]] std::string list_of(const Presets& presets);

/// The operations that PyTorch's warnings name as having no deterministic form.
[[nodiscard]] std::set<std::string> torch_warnings(std::string_view standard_error);

}  // namespace ordito::presets
