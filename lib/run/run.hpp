// `ordito run`: the same command in fresh processes, and how its outputs differ.
#pragma once

#include "base/console.hpp"
#include "run/result.hpp"

namespace ordito::run {

[[nodiscard]] Result perform(const Options& given, Console& console);

}  // namespace ordito::run
