// The settings of the commands that start the user's program under presets.
#pragma once

#include "base/console.hpp"
#include "base/error.hpp"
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
        },
        {},
        all_names<presets::Preset>({std::string(presets::kGpu)})}});
  settings.add({"seed", "--seed", Type::value, "S", "The presets' seed; below 0 the torch preset seeds nothing",
                seed_into(choice.seed, INT64_MAX)});
  settings.add({"cpus", "--cpus", Type::value, "N", "How many CPUs the presets threads and turns show",
                count_into(choice.cpus, 1, 1024)});
  settings.add({"regions", "--regions", Type::words, "LIST",
                "Only these parallel regions take turns; all is those of OpenMP and oneTBB", into(choice.regions)});
  settings.add({"alone", "--alone", Type::words, "LIST",
                "Under the preset turns, the threads of these regions run one at a time", into(choice.alone)});
  settings.add({"only",
                "--only",
                Type::value,
                "REGEX",
                "The presets act only on programs whose command line matches, and on their descendants",
                {[&choice](const std::string& text) { process::check_only(choice.only = text); }}});
}

inline void check_presets(const presets::Choice& choice, Console& console) {
  if (!choice.presets.contains(presets::Preset::turns)) {
    if (!choice.regions.empty() || !choice.alone.empty())
      fail("{} needs --preset turns", choice.regions.empty() ? "--alone" : "--regions");
  } else if (!presets::can_take_turns()) {
    console.warn(
        "threads may still vary: this ordito lacks the library of the preset turns, which is built for x86-64 alone");
  }
}

}  // namespace ordito::app
