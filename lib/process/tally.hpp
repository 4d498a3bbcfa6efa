// What the presets saw of a run. They add a line to a file for each thing.
#pragma once

#include "base/files.hpp"
#include "process/conditions.hpp"

namespace ordito::process {

struct Tally {
  std::size_t processes = 0;  ///< That loaded the presets' library, the command among them.
  std::size_t threads = 0;    ///< That those started.
  bool imported_torch = false;
};

[[nodiscard]] Conditions tallied_in(const fs::path& file);

/// Reads the file, if there is one, and removes it.
[[nodiscard]] Tally take_tally(const fs::path& file);

}  // namespace ordito::process
