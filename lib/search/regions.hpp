// Looks for the parallel regions that vary, and the mildest cure for each. It starts no program.
#pragma once

#include "search/search.hpp"

namespace ordito::search {

/// Each trial is `beside` with the preset turns added. Says whether it found a cure, which is then in `finding`, with
/// the regions. A program that has no region costs one run.
[[nodiscard]] bool find_regions(const Evidence& evidence, const Experiment& beside, const MakeTrial& trial,
                                Finding& finding);

}  // namespace ordito::search
