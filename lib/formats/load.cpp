#include "formats/load.hpp"

#include <ostream>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/tensor/npy.hpp"
#include "formats/wrong_content.hpp"

namespace ordito::formats {

LoadedMesh to_mesh(Model model) {
  if (!model.wide_positions.empty()) model.positions = centred_positions(model.wide_positions);
  if (model.faces.size() == 0) {
    if (model.positions.empty()) fail("it has no faces and no vertices");
    fail("it has no faces: it is a point cloud or lines, with {}{}",
         counted(model.positions.size() / 3, "vertex", "vertices"),
         model.warnings.empty() ? "" : "; " + model.warnings.front());
  }
  Origins origins{polygons_of_triangles(model.faces), std::move(model.cell_corners)};
  std::vector<std::int32_t> faces = triangulate(std::move(model.faces), model.positions);
  return {{std::move(model.positions), std::move(faces)},
          model.format,
          model.rounding,
          std::move(model.warnings),
          std::move(model.wide_positions),
          std::move(origins)};
}

LoadedMesh load_mesh(const fs::path& path, ObjReader obj_reader, Reading reading) {
  return at_place(path, [&] {
    Model model = read_model(open_file(path, reading, obj_reader));
    return to_mesh(std::move(model));
  });
}

bool is_mesh_file(const fs::path& path) {
  if (strictness_of(path) == Strictness::mesh) return true;
  if (!may_hold_surface(path)) return false;
  try {
    return read_model(open_file(path, Reading::geometry)).faces.size() > 0;
  } catch (const Unsupported&) {
    return false;
  } catch (const Error&) {
    return true;  // Loading it says what is wrong.
  }
}

Tensor load_tensor(const fs::path& path) {
  return at_place(path, [&] {
    Source source = open_file(path, Reading::geometry);
    refuse_wrong_content(source.view());
    return read_plain_npy(source);
  });
}

void write_points_ply(std::ostream& out, kernels::Dtype dtype, std::string_view points,
                      std::span<const std::int32_t> faces) {
  out << "ply\nformat binary_little_endian 1.0\nelement vertex " << faces.size()
      << fmt::format("\nproperty {0} x\nproperty {0} y\nproperty {0} z\n",
                     dtype == kernels::Dtype::float64 ? "double" : "float")
      << "property int face\nend_header\n";
  const std::size_t size = 3 * size_of(dtype);
  for (std::size_t i = 0; i < faces.size(); ++i) out << points.substr(i * size, size) << bytes_of(faces.subspan(i, 1));
}

}  // namespace ordito::formats
