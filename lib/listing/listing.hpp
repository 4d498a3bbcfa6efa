// `ordito devices`, `formats`, `ops` and `presets`, which check nothing.
#pragma once

#include "render/report.hpp"

namespace ordito::listing {

[[nodiscard]] render::Report devices();
[[nodiscard]] render::Report file_formats();
/// The other files that each of these results includes.
[[nodiscard]] render::Report side_files(const std::vector<std::string>& paths);
[[nodiscard]] render::Report operations();
[[nodiscard]] render::Report presets();

}  // namespace ordito::listing
