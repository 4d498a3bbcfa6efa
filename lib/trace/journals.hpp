// Reads what the traced processes wrote. inject/replay/journal.hpp has the format.
#pragma once

#include "trace/trace.hpp"

namespace ordito::trace {

/// Times are counted from `start`.
[[nodiscard]] Findings read_journals(const fs::path& folder, double start, bool with_callers);

}  // namespace ordito::trace
