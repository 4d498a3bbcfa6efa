// `ordito sort`: a mesh or a cloud in one canonical order.
#pragma once

#include "render/report.hpp"

namespace ordito::sort {

/// `to` may be `from`.
[[nodiscard]] render::Report perform(const fs::path& from, const fs::path& to);

}  // namespace ordito::sort
