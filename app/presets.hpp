// The settings of the commands that start the user's program under presets.
#pragma once

#include "base/text.hpp"
#include "bindings.hpp"
#include "presets/presets.hpp"

namespace ordito::app {

inline void add_presets(Settings& settings, presets::Choice& choice) {
  using Type = Setting::Type;
  settings.add(
      {"preset",
       "--preset",
       Type::words,
       "LIST",
       "Settings that cure a cause: gpu for any GPU program, or some of " + presets::list_of(presets::all_presets()),
       {[&choice](const std::string& text) {
         choice.presets.merge(text == presets::kGpu ? presets::gpu_presets()
                                                    : presets::Presets{to_enum<presets::Preset>(text)});
       }}});
  settings.add({"seed", "--seed", Type::value, "S", "The presets' seed; below 0 the torch preset seeds nothing",
                seed_into(choice.seed, INT64_MAX)});
  settings.add(
      {"cpus", "--cpus", Type::value, "N", "How many CPUs the preset threads shows", count_into(choice.cpus, 1, 1024)});
  settings.add({"only",
                "--only",
                Type::value,
                "REGEX",
                "The presets act only on programs whose command line matches, and on their descendants",
                {[&choice](const std::string& text) { process::check_only(choice.only = text); }}});
}

}  // namespace ordito::app
