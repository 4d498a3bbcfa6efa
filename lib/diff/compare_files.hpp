#pragma once

#include "diff/walk.hpp"

namespace ordito::diff {

/// Compares two files as what they are: meshes, arrays, archives, text or bytes. One may be a folder if the other is
/// an archive. Errors name the file. So many comparisons get a picture, at most.
[[nodiscard]] Found compare_files(const fs::path& a, const fs::path& b, const Options& options, IgnoreFilter& filter,
                                  std::size_t pictures);

[[nodiscard]] Walk walk_folders(const fs::path& a, const fs::path& b, const Options& options, IgnoreFilter& filter,
                                std::size_t pictures);

/// A mesh or an array of zero bytes is what a writer that failed leaves, and two of them prove nothing.
void refuse_empty_data(const fs::path& path, const fs::path& name);

}  // namespace ordito::diff
