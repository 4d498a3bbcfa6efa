// One function for each mesh format. table.cpp has the table that chooses among them.
#pragma once

#include "formats/source.hpp"

namespace ordito::formats {

[[nodiscard]] Model read_obj(Source& source);
/// Geometry as tinyobjloader loads it, faults included.
[[nodiscard]] Model read_obj_with_tinyobjloader(Source& source);
[[nodiscard]] Model read_ply(Source& source);
[[nodiscard]] Model read_stl(Source& source);
[[nodiscard]] Model read_off(Source& source);
/// Both .gltf and .glb.
[[nodiscard]] Model read_gltf(Source& source);

/// A digest of the buffers and images that a glTF file keeps in other files; empty if it has none.
[[nodiscard]] std::string gltf_side_files_digest(const Source& source);

}  // namespace ordito::formats
