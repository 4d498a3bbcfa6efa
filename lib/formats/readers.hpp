// One function for each format. table.cpp has the table that chooses among them.
#pragma once

#include "data/content.hpp"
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

// These throw Unsupported for a file that they cannot hold whole.
[[nodiscard]] Tree read_json(Source& source);
[[nodiscard]] Tree read_yaml(Source& source);
[[nodiscard]] Table read_csv(Source& source);
[[nodiscard]] Table read_tsv(Source& source);
/// Lines of equally many numbers, and no words but in lines that start with `comment`; none for any other text.
[[nodiscard]] std::optional<Table> read_number_table(std::string_view text, std::string_view comment);

/// False if a line's meaning may depend on those around it, as in nested text, a toolpath or an indexed mesh.
[[nodiscard]] bool lines_stand_alone(std::string_view text);

/// The buffers and images that a glTF file keeps in other files.
[[nodiscard]] SideFiles gltf_side_files(const Source& source);

}  // namespace ordito::formats
