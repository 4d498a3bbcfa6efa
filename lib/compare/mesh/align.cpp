#include "compare/mesh/align.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <numeric>

#include "base/text.hpp"
#include "compare/fields.hpp"
#include "compare/mesh/solids.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::compare {
namespace {

void gather(Table& table, const auto& rows) {
  for (Column& column : table.columns) column.values = gathered(column.values, rows);
  table.rows = rows.size();
}

void split_into_triangles(Model& model) {
  if (model.faces.all_triangles()) return;
  std::vector<std::int32_t> corners = triangle_corners(model.faces, rounded_positions(model.vertex_data));
  gather(model.face_data, polygons_of_triangles(model.faces));
  model.groups.clear();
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

/// Colours are bytes in some files, and shares of 1 in others.
void scale_colours(Table& table, const Table& other) {
  constexpr std::array kChannels{"red", "green", "blue", "alpha"};
  const auto brightest = [&](const Table& side) {
    Extent extent;
    for (const char* name : kChannels) {
      if (const Column* column = side.find(name)) extent.add(column->values);
    }
    return extent.high;
  };
  const Column* ours = table.find("red");
  const Column* theirs = other.find("red");
  if (ours == nullptr || theirs == nullptr || theirs->precision == Precision::integer || brightest(other) > 1) return;
  if (ours->precision != Precision::integer || brightest(table) > 255) return;
  for (Column& column : table.columns) {
    if (std::ranges::count(kChannels, column.name) == 0) continue;
    column.precision = Precision::float32;
    for (double& x : column.values) x /= 255;
  }
}

void count_v_from_bottom(Model& model) {
  if (!model.v_from_top || model.vertex_data.find("v") == nullptr) return;
  for (double& v : model.vertex_data.column("v", Precision::float32).values) v = 1 - v;
}

}  // namespace

void keep_only_geometry(Model& model) {
  const auto is_position = [](const std::string& name) {
    return name == "x" || name == "y" || name == "z" || name.starts_with("end ");
  };
  model.vertex_data.keep_columns(is_position);
  std::erase_if(model.other_data, [](const auto& table) { return table.first.starts_with("field "); });
  model.face_data.keep_columns([](const std::string& name) { return name == "sizes of the faces"; });
  model.corner_data = {};
  model.groups.clear();
  model.storage_order.clear();
  for (const std::string& name : model.not_geometry) {
    model.other_data.erase(name);
    model.facts.erase(name);
  }
  for (auto& [name, table] : model.other_data) {
    if (table.find("x") != nullptr && table.find("row number") == nullptr) table.keep_columns(is_position);
  }
  if (model.not_geometry.contains(model.numbered_by)) model.numbered_by.clear();
}

void align_formats(Model& a, Model& b, Comparison& result) {
  for (const auto table : {&Model::vertex_data, &Model::face_data}) {
    scale_colours(a.*table, b.*table);
    scale_colours(b.*table, a.*table);
  }
  if (a.v_from_top != b.v_from_top) count_v_from_bottom(a.v_from_top ? a : b);
  if (a.format == b.format && a.omits.has_value() != b.omits.has_value()) {
    const Omission omitted = a.omits.value_or(b.omits.value_or(Omission{}));
    Model& fuller = a.omits ? b : a;
    fuller.vertex_data.keep_columns([&](const std::string& name) { return !name.starts_with(omitted.vertex_columns); });
    fuller.other_data.erase(omitted.table);
    result.notes.push_back(omitted.note);
  }
  const bool has_cells = !a.cell_types.empty() || !b.cell_types.empty();
  if (has_cells) tbb::parallel_invoke([&] { add_cell_columns(a); }, [&] { add_cell_columns(b); });
  if (a.format == b.format || has_cells) return;
  if (a.triangles_only || b.triangles_only) {
    split_into_triangles(a);
    split_into_triangles(b);
  }
  if (a.unindexed != b.unindexed) {
    Model& facets = a.unindexed ? a : b;
    Model& indexed = a.unindexed ? b : a;
    if (const std::size_t unused = indexed.unused_vertices().size())
      result.restructure(fmt::format("the {} has {} that no face uses, which {} cannot hold",
                                     a.unindexed ? "second" : "first", counted(unused, "point"), facets.format_name));
    give_each_corner_a_vertex(indexed);
    facets.face_data.keep_columns([&](const std::string& name) { return !facets.is_derived(name); });
    result.notes.push_back(facets.format_name +
                           " shares no vertices, so corners were compared; its facet normals were not");
  }
  move_to_corners(a, b);
  move_to_corners(b, a);
}

}  // namespace ordito::compare
