// From a path to what the file holds.
#pragma once

#include "formats/npy.hpp"
#include "formats/source.hpp"

namespace ordito::io {

enum class ObjReader { ordito, tinyobjloader };

/// Whether the name is that of a mesh, gzipped or not.
[[nodiscard]] bool has_mesh_extension(const fs::path& path);
[[nodiscard]] bool has_extension(const fs::path& path, std::string_view extension);

/// A file's contents, unpacked if they are gzipped. Errors do not name the file.
[[nodiscard]] Bytes unpacked(const Bytes& bytes);

/// A digest of the buffers and images that a glTF file keeps in other files; empty for any other file.
[[nodiscard]] std::string side_files_digest(const Bytes& contents, const fs::path& path);

/// A digest of a file's bytes, and of its side files if it has any. Errors name the file.
[[nodiscard]] std::string content_digest(const fs::path& path);

/// Parses contents that have been read. `path` gives the format and the folder; errors do not name it.
[[nodiscard]] Model parse_model(const Bytes& contents, const fs::path& path, Reading reading,
                                ObjReader obj_reader = ObjReader::ordito);

struct LoadedMesh {
  TriangleMesh mesh;
  std::string format;
  Rounding rounding;
  std::vector<std::string> warnings;
};

/// Triangulates, and refuses a file without faces.
[[nodiscard]] LoadedMesh to_mesh(Model model);
[[nodiscard]] LoadedMesh load_mesh(const fs::path& path, ObjReader obj_reader = ObjReader::ordito);
[[nodiscard]] NpyFile load_npy(const fs::path& path);

/// Points as a binary PLY, each with the face that it lies on.
void write_points_ply(std::ostream& out, std::span<const float> points, std::span<const std::int32_t> faces);

}  // namespace ordito::io
