// Conditions that show a cause, but would hide a fault or could change a right result. Only trials use them.
#pragma once

#include "process/conditions.hpp"

namespace ordito::presets {

struct Probe {
  const char* name;
  const char* cause;
  const char* summary;
  const char* remedy;
  process::Conditions (*conditions)();
};

extern const Probe kUnsetMemory;
extern const Probe kOwnThreadCount;
extern const Probe kProcessIds;
extern const Probe kTickingClock;

}  // namespace ordito::presets
