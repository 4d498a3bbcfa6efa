// `ordito run`: the same command in fresh processes, and how its outputs differ.
#pragma once

#include "base/console.hpp"
#include "run/result.hpp"

namespace ordito::run {

[[nodiscard]] Result perform(const Options& options, Console& console);

/// A saved result holds digests, so only equal bytes can pass.
[[nodiscard]] BaselineCheck against_baseline(const Result& saved, const Result& now);

}  // namespace ordito::run
