// Where programs keep work between runs, outside the folders that their commands name.
#pragma once

#include "outputs/folder_watch.hpp"

namespace ordito::outputs {

/// The files made since then in the cache folder, the home's hidden folders, the temporary folder and beside the
/// working `directory`. Each of the four is searched as far as its nearest 50,000 entries.
[[nodiscard]] std::map<fs::path, Stamp> new_in_caches(const fs::path& directory, std::int64_t since);

}  // namespace ordito::outputs
