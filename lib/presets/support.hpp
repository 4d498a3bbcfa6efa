// The files that come with the command and are loaded into other programs.
#pragma once

#include "base/files.hpp"

namespace ordito::presets {

/// Throws if it is neither in the build folder nor in the installed one.
[[nodiscard]] fs::path support_file(const fs::path& name);
[[nodiscard]] bool has_support_file(const fs::path& name);

}  // namespace ordito::presets
