// Conditions that each remove one source of differences between runs. presets.cpp has the table.
#pragma once

#include <array>
#include <set>

#include "base/seed.hpp"
#include "process/conditions.hpp"

namespace ordito::presets {

/// The narrow ones come before those that also hide their causes, as `random` fixes the hash seed too.
enum class Preset { hash_seed, addresses, threads, clock, gpu_libraries, torch, atomics, gpu_streams, random };

constexpr auto names_of(Preset /*unused*/) {
  return std::array{"hash-seed", "addresses", "threads",     "clock", "gpu-libraries",
                    "torch",     "atomics",   "gpu-streams", "random"};
}

using Presets = std::set<Preset>;

constexpr Seed kDefaultSeed{1234};

struct PresetInfo {
  const char* effect;
  const char* cause;    ///< The id of what is at fault if it makes runs equal.
  const char* summary;  ///< Of that cause.
  process::Conditions (*conditions)(Seed seed);
};

[[nodiscard]] Presets all_presets();
[[nodiscard]] const PresetInfo& info_of(Preset preset);
[[nodiscard]] process::Conditions conditions_of(const Presets& presets, Seed seed);
/// As --preset takes them.
[[nodiscard]] std::string list_of(const Presets& presets);

/// The library that several presets load, with nothing for it to do.
[[nodiscard]] process::Conditions idle_library();
/// The program sees so many CPUs, and runs on no more.
[[nodiscard]] process::Conditions seeing_cpus(std::size_t count);
/// Idle threads of OpenMP and OpenBLAS sleep, where they would spin, and MKL does not count the real cores itself.
[[nodiscard]] process::Conditions for_pretended_cpus();
[[nodiscard]] process::Conditions shifted_clock(std::int64_t seconds);

/// The operations that PyTorch's warnings name as having no deterministic form.
[[nodiscard]] std::set<std::string> torch_warnings(std::string_view standard_error);

}  // namespace ordito::presets
