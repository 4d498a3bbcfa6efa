#pragma once

#include "compare/comparison.hpp"
#include "core/files.hpp"

namespace ordito::commands {

/// Compares two files as what they are: meshes, arrays, text or bytes. Errors name the file.
[[nodiscard]] compare::Comparison compare_files(const fs::path& a, const fs::path& b,
                                                const compare::Tolerance& tolerance, bool want_heat);

}  // namespace ordito::commands
