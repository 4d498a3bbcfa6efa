// `ordito audit`, and the subcommand of each operation.
#pragma once

#include "audit/result.hpp"
#include "base/console.hpp"

namespace ordito::audit {

[[nodiscard]] Result perform(const Options& options, Console& console);

/// Audits without the baseline. If that passes, it becomes the baseline, unless that has the same results.
[[nodiscard]] Result update_baseline(Options options, Console& console);

}  // namespace ordito::audit
