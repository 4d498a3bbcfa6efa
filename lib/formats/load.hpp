// Files as the operations take them, and as they give them back. Errors name the file.
#pragma once

#include "formats/table.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::formats {

struct LoadedMesh {
  TriangleMesh mesh;
  std::string format;
  Rounding rounding;
  std::vector<std::string> warnings;
  std::vector<double> wide_vertices;  ///< If they were asked for. The mesh then has only their shape.
  Origins origins = {};
};

/// Triangulates, and refuses a file without faces.
[[nodiscard]] LoadedMesh to_mesh(Model model);
[[nodiscard]] LoadedMesh load_mesh(const fs::path& path, ObjReader obj_reader = ObjReader::ordito,
                                   Reading reading = Reading::geometry);
/// By its name; a file of a format that need not hold a surface is read to see.
[[nodiscard]] bool is_mesh_file(const fs::path& path);
[[nodiscard]] Tensor load_tensor(const fs::path& path);

/// Points as a binary PLY, each with the face that it lies on.
void write_points_ply(std::ostream& out, kernels::Dtype dtype, std::string_view points,
                      std::span<const std::int32_t> faces);

}  // namespace ordito::formats
