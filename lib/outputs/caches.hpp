// Where programs keep work between runs, outside the folders that their commands name.
#pragma once

#include "outputs/folder_watch.hpp"

namespace ordito::outputs {

/// The files made since then in the cache folder, the home's hidden folders and the temporary folder. Each of the three
/// is searched as far as its nearest 50,000 entries.
[[nodiscard]] std::map<fs::path, Stamp> new_in_caches(std::int64_t since);

}  // namespace ordito::outputs
