#pragma once

#include <array>

#include "base/names.hpp"

namespace ordito {

/// From the best to the worst. The value is the command's exit code.
enum class Status { passed = 0, failed = 1, error = 2 };

constexpr auto names_of(Status /*unused*/) { return std::array{"passed", "failed", "error"}; }

}  // namespace ordito
