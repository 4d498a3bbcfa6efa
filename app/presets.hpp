// The settings of the commands that start the user's program under presets.
#pragma once

#include "base/text.hpp"
#include "bindings.hpp"
#include "presets/presets.hpp"

namespace ordito::app {

inline void add_presets(Settings& settings, presets::Presets& presets, Seed& seed) {
  using Type = Setting::Type;
  settings.add({"preset",
                "--preset",
                Type::words,
                "LIST",
                "Settings that cure a cause, of " + presets::list_of(presets::all_presets()),
                {[&presets](const std::string& text) { presets.insert(to_enum<presets::Preset>(text)); }}});
  settings.add({"seed", "--seed", Type::value, "S", "The presets' seed; below 0 the torch preset seeds nothing",
                seed_into(seed, INT64_MAX)});
}

}  // namespace ordito::app
