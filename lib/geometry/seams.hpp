// The open edges of a mesh that are cracks, and no holes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "geometry/points.hpp"

namespace ordito {

using Link = std::array<std::int32_t, 2>;

/// Those that would meet another, or vanish, in a weld. That joins all vertices within `gap` of each other on each
/// axis, and may join those within four times as much.
[[nodiscard]] std::vector<Link> find_seams(std::span<const Point> points, std::span<const Link> boundary, double gap);

}  // namespace ordito
