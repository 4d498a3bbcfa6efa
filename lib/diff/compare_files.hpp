#pragma once

#include "diff/diff.hpp"

namespace ordito::diff {

/// Compares two files as what they are: meshes, arrays, archives, text or bytes. One may be a folder if the other is
/// an archive. `name` is what converters are chosen by, if not the paths. Errors name the file.
[[nodiscard]] compare::Comparison compare_files(const fs::path& a, const fs::path& b, const Options& options,
                                                Sieve& sieve, bool want_heat, const fs::path& name = {});

/// A mesh or an array of zero bytes is what a writer that failed leaves, and two of them prove nothing.
void refuse_empty_data(const fs::path& path, const fs::path& name);

}  // namespace ordito::diff
