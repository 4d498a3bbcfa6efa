// The lines on standard error that name the kernels which may still vary. Each is written as soon as it is known, since
// a worker process may end without running any code of ours.
#pragma once

#include <string>

#include "reasons.hpp"
#include "sums/shadow.hpp"

namespace ordito::atomics {

/// Only a kernel's first note is written.
void note(const std::string& symbol, const protocol::Note& why);

/// They must last, and are read by `note_findings`.
void watch_findings(const std::string& symbol, const Findings& findings);
void note_findings();

}  // namespace ordito::atomics
