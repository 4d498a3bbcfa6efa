#include "compare/align.hpp"

#include <numeric>

#include "compare/fields.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::compare {
namespace {

void gather(Table& table, const std::vector<std::int32_t>& rows) {
  for (Column& column : table.columns) column.values = gathered(column.values, rows);
  table.rows = rows.size();
}

void split_into_triangles(Model& model) {
  if (model.faces.all_triangles()) return;
  std::vector<std::int32_t> corners = triangle_corners(model.faces, rounded_positions(model.vertex_data));
  std::vector<std::int32_t> owners;
  for (std::size_t face = 0; face < model.faces.size(); ++face) {
    owners.insert(owners.end(), model.faces[face].size() - 2, static_cast<std::int32_t>(face));
  }
  gather(model.face_data, owners);
  gather(model.corner_data, corners);
  for (std::int32_t& corner : corners) corner = model.faces.corners[static_cast<std::size_t>(corner)];
  model.faces.set_triangles(std::move(corners));
}

void give_each_corner_a_vertex(Model& model) {
  gather(model.vertex_data, model.faces.corners);
  std::iota(model.faces.corners.begin(), model.faces.corners.end(), 0);
}

/// OBJ keeps normals and texture coordinates on corners, where PLY and glTF keep them on vertices.
void move_to_corners(Model& model, const Model& other) {
  for (const Column& wanted : other.corner_data.columns) {
    const Column* column = model.vertex_data.find(wanted.name);
    if (column == nullptr || model.corner_data.find(wanted.name) != nullptr ||
        other.vertex_data.find(wanted.name) != nullptr)
      continue;
    model.corner_data.column(wanted.name, column->precision).values = gathered(column->values, model.faces.corners);
    model.vertex_data.remove(wanted.name);
  }
}

}  // namespace

void align_formats(Model& a, Model& b, Comparison& result) {
  if (a.format == b.format) return;
  if (a.triangles_only || b.triangles_only) {
    split_into_triangles(a);
    split_into_triangles(b);
  }
  if (a.unindexed != b.unindexed) {
    give_each_corner_a_vertex(a.unindexed ? b : a);
    for (const char* name : {"facet nx", "facet ny", "facet nz"}) (a.unindexed ? a : b).face_data.remove(name);
    result.notes.emplace_back("STL shares no vertices, so corners were compared; its facet normals were not");
  }
  move_to_corners(a, b);
  move_to_corners(b, a);
}

}  // namespace ordito::compare
