// Geometry for the HTML page, small enough for any mesh.
#pragma once

#include "base/json.hpp"
#include "data/model.hpp"

namespace ordito::render {

/// A report shows at most this many meshes, or pairs of them, which keeps its page under 10 MB.
constexpr std::size_t kMostPreviews = 3;

/// A large mesh is reduced by merging the vertices in each cell of a grid. A merged vertex keeps the highest `heat`.
[[nodiscard]] Json mesh_preview(const TriangleMesh& mesh, std::span<const float> heat = {});

/// Lines between pairs of a mesh's vertices. Of very many, an even share is kept.
[[nodiscard]] Json lines_preview(const TriangleMesh& mesh, std::span<const std::int32_t> ends);

[[nodiscard]] std::string base64(std::string_view bytes);

}  // namespace ordito::render
