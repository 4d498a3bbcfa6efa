#pragma once

#include "base/files.hpp"
#include "compare/comparison.hpp"
#include "diff/sieve.hpp"

namespace ordito::diff {

/// Compares two files as what they are: meshes, arrays, text or bytes. Errors name the file.
[[nodiscard]] compare::Comparison compare_files(const fs::path& a, const fs::path& b,
                                                const compare::Tolerance& tolerance, Sieve& sieve, bool want_heat);

/// A mesh or an array of zero bytes is what a writer that failed leaves, and two of them prove nothing.
void refuse_empty_data(const fs::path& path, const fs::path& name);

}  // namespace ordito::diff
