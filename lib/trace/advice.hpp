#pragma once

#include "trace/trace.hpp"

namespace ordito::trace {

/// Fills in what to do about a kernel that varies under these presets.
void advise(Kernel& kernel, const presets::Presets& presets);

}  // namespace ordito::trace
