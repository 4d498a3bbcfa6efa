// One function for each format. known.cpp has the table that chooses among them.
#pragma once

#include <optional>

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
[[nodiscard]] Parts read_safetensors(Source& source);
/// Also PyTorch's checkpoints from before version 1.6.
[[nodiscard]] Parts read_pickle(Source& source);
/// A zip whose folder `top` holds data.pkl.
[[nodiscard]] Content read_checkpoint(const Source& source, const Folder& members, const std::string& top);
/// A checkpoint if it is laid out as one, and else a folder.
[[nodiscard]] Content read_zip(Source& source);
[[nodiscard]] Content read_npz(Source& source);
[[nodiscard]] Content read_tar(Source& source);
[[nodiscard]] Content read_hdf5(Source& source);
[[nodiscard]] Value read_legacy_vtk(Source& source);
[[nodiscard]] Value read_xml_vtk(Source& source);
/// A .pvtu or .pvtp, with its pieces.
[[nodiscard]] Value read_parallel_vtk(Source& source);
[[nodiscard]] Parts read_xml_index(Source& source);
[[nodiscard]] Parts read_netcdf3(Source& source);
[[nodiscard]] Model read_gmsh(Source& source);
[[nodiscard]] Content read_3mf(Source& source);
[[nodiscard]] Graph read_step(Source& source);
/// A table if it has no positions.
[[nodiscard]] Value read_pcd(Source& source);
[[nodiscard]] Model read_las(Source& source);
[[nodiscard]] Image read_png(Source& source);
/// A tree, or JSON Lines under that name.
[[nodiscard]] Value read_json(Source& source);
/// A table, or a list if the records fit none.
[[nodiscard]] Value read_json_lines(Source& source);
/// For text whose name says nothing: none unless it is an object of JSON, or such lines.
[[nodiscard]] std::optional<Value> read_printed_json(Source& source);
[[nodiscard]] TreePointer read_toml(Source& source);
[[nodiscard]] TreePointer read_yaml(Source& source);
[[nodiscard]] Table read_csv(Source& source);
[[nodiscard]] Table read_tsv(Source& source);
/// Lines of equally many numbers, and no words but in lines that start with `comment`; none for any other text.
[[nodiscard]] std::optional<Table> read_number_table(const Source& source, std::string_view comment);

/// False if a line's meaning may depend on those around it, as in nested text, a toolpath or an indexed mesh.
[[nodiscard]] bool lines_stand_alone(std::string_view text);

// The other files that one names, in the order in which its reader meets them.
[[nodiscard]] std::vector<Reference> gltf_references(const Source& source);
[[nodiscard]] std::vector<Reference> obj_references(const Source& source);
[[nodiscard]] std::vector<Reference> hdf5_references(const Source& source);
[[nodiscard]] std::vector<Reference> parallel_vtk_references(const Source& source);
[[nodiscard]] std::vector<Reference> xml_index_references(const Source& source);

/// Where its superblock is. A user's block may come first, as MATLAB's does.
[[nodiscard]] std::optional<std::size_t> hdf5_start(std::string_view bytes);

/// Exodus keeps four strings there for each program that wrote the file. The last two are the date and the time.
constexpr std::string_view kExodusLog = "/qa_records";

}  // namespace ordito::formats
