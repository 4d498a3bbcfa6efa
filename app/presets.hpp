// The settings of the commands that start the user's program under presets.
#pragma once

#include "base/text.hpp"
#include "bindings.hpp"
#include "process/presets.hpp"

namespace ordito::app {

inline void add_presets(Settings& settings, process::Presets& presets, Seed& seed) {
  using Type = Setting::Type;
  settings.add({"preset",
                "--preset",
                Type::words,
                "LIST",
                "Settings that cure a cause, of " + process::list_of(process::all_presets()),
                {[&presets](const std::string& text) { presets.insert(to_enum<process::Preset>(text)); }}});
  settings.add({"seed", "--seed", Type::value, "S", "The presets' seed; below 0 the torch preset seeds nothing",
                seed_into(seed, INT64_MAX)});
}

}  // namespace ordito::app
