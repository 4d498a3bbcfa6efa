// `ordito devices`, `formats`, `ops` and `presets`, which check nothing.
#pragma once

#include "document/report.hpp"

namespace ordito::listing {

[[nodiscard]] document::Report devices();
[[nodiscard]] document::Report file_formats();
[[nodiscard]] document::Report operations();
[[nodiscard]] document::Report presets();

}  // namespace ordito::listing
