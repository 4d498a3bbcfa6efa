#include "formats/simulation/vtk.hpp"

#include <set>

#include "base/digest.hpp"
#include "formats/simulation/cell_mesh.hpp"

namespace ordito::formats {
namespace {

/// Adds the corners of all its faces in turn, and gives a label for how many each has.
double add_polyhedron(std::span<const std::int32_t> stream, std::vector<std::int32_t>& corners) {
  std::vector<std::int32_t> sizes;
  std::size_t at = 1;
  while (at < stream.size() && static_cast<std::size_t>(stream[at]) < stream.size() - at) {
    const auto face = stream.subspan(at + 1, static_cast<std::size_t>(sizes.emplace_back(stream[at])));
    corners.insert(corners.end(), face.begin(), face.end());
    at += 1 + face.size();
  }
  if (at != stream.size() || stream[0] != std::ssize(sizes)) fail("a polyhedron's faces do not add up to its size");
  return label_of(bytes_of(sizes));
}

void add_cells(const VtkPiece& piece, std::size_t first_point, Model& model) {
  constexpr std::array kImpliedTypes{0, 2, 4, 7, 6};
  std::vector<std::int32_t>& corners = model.faces.corners;
  const std::size_t points = model.vertex_data.rows - first_point;
  const std::size_t typed = piece.cells.contains(VtkCells::typed) ? piece.cells.at(VtkCells::typed).size() : 0;
  if (const std::size_t types = piece.types ? piece.types->size() : 0; types != typed)
    fail("it has {} and {}, so it may be truncated", counted(typed, "cell"),
         counted(types, "type of cell", "types of cells"));
  for (const auto& [list, cells] : piece.cells) {
    check_limit(model.faces.size() + cells.size(), "cells");
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const double type = list == VtkCells::typed ? (*piece.types)[i] : kImpliedTypes[static_cast<std::size_t>(list)];
      const std::size_t first = corners.size();
      if (type == kVtkPolyhedron) {
        model.face_data.set("sizes of the faces", Precision::label, model.faces.size(),
                            add_polyhedron(cells[i], corners));
      } else {
        corners.insert(corners.end(), cells[i].begin(), cells[i].end());
      }
      for (std::int32_t& corner : std::span(corners).subspan(first)) {
        if (static_cast<std::size_t>(corner) >= points)
          fail("cell {}: point {} is out of range: there are {}", model.faces.size(), corner, counted(points, "point"));
        corner += static_cast<std::int32_t>(first_point);
      }
      model.cell_types.push_back(vtk_cell_type(type, corners.size() - first));
      model.faces.end_face();
    }
  }
}

void add_fields(const std::vector<VtkArray>& arrays, std::size_t first, std::size_t end, const char* thing,
                Table& table, Allowance& allowance) {
  std::set<std::string_view> names;
  for (const auto& [name, values] : arrays) {
    if (values.shape[0] != end - first)
      fail("the field {} has {} for {}", excerpt(name), counted(values.shape[0], "row"), counted(end - first, thing));
    if (!names.insert(name).second) throw Unsupported("it has two fields named " + excerpt(name));
    // A column is filled out over the earlier pieces that lack it.
    const Column* known = table.find("field " + name + (values.shape[1] > 1 ? "[0]" : ""));
    const std::size_t missing = first - (known != nullptr ? std::min(first, known->values.size()) : 0);
    if (end > first) allowance.take(count_of({values.shape[1], sizeof(Column) + sizeof(double) * missing}));
    add_columns(values, "field " + name, table, first);
  }
}

/// For a field of the whole: it has a row for each point or cell, or it could list some of them.
bool may_follow_order(const Tensor& values, const Model& model) {
  const std::size_t most = std::max(model.vertex_data.rows, model.faces.size());
  bool lists_rows = values.is_whole();
  bool varies = false;
  for (std::size_t i = 0; i < values.size(); ++i) {
    lists_rows = lists_rows && values[i] >= 0 && values[i] < static_cast<double>(most);
    varies = varies || values[i] != values[0];
  }
  return varies && (lists_rows || values.shape[0] == model.vertex_data.rows || values.shape[0] == model.faces.size());
}

/// None if it has another size, and then it stays.
std::optional<std::vector<double>> take_numbers(std::vector<VtkArray>& arrays, std::string_view name,
                                                std::vector<double> otherwise) {
  const auto found = std::ranges::find_if(
      arrays, [&](const VtkArray& array) { return lower_case(array.name) == name && array.values.shape.size() == 1; });
  if (found == arrays.end()) return otherwise;
  if (found->values.size() != otherwise.size()) return std::nullopt;
  found->values.read(0, otherwise);
  arrays.erase(found);
  return otherwise;
}

/// An image's origin counts as its corners' positions do, and what it leaves unsaid as the default.
void place_image(std::vector<VtkArray>& arrays) {
  std::array<double, 6> extent{};
  for (const auto& [name, values] : arrays) {
    if (name == "WholeExtent" && values.size() == extent.size()) values.read(0, extent);
    for (std::size_t k = 0; name == "dimensions" && k < 3 && values.size() == 3; ++k) extent[2 * k + 1] = values[k] - 1;
  }
  const auto origin = take_numbers(arrays, "origin", {0, 0, 0});
  const auto spacing = take_numbers(arrays, "spacing", {1, 1, 1});
  const auto direction = take_numbers(arrays, "direction", {1, 0, 0, 0, 1, 0, 0, 0, 1});
  if (!origin || !spacing || !direction)
    throw Unsupported("its origin, spacing or direction is not of three dimensions");
  std::vector<double> corners(6);
  for (std::size_t i = 0; i < corners.size(); ++i) {
    corners[i] = (*origin)[i % 3];
    for (std::size_t k = 0; k < 3; ++k)
      corners[i] += (*direction)[i % 3 * 3 + k] * (*spacing)[k] * extent[2 * k + i / 3];
  }
  arrays.push_back({"corners", tensor_of(corners, {2, 3})});
  arrays.back().values.is_positions = true;
  arrays.push_back({"direction", tensor_of(*direction, {9})});
  for (std::size_t k = 0; k < 3; ++k)
    arrays.push_back({fmt::format("spacing/{}", "xyz"[k]), tensor_of(std::span(*spacing).subspan(k, 1), {1})});
}

Parts parts_of(VtkFile file) {
  Parts parts;
  const auto add = [&](const std::string& prefix, std::vector<VtkArray>& arrays) {
    for (auto& [name, values] : arrays) {
      values.rows_in_order = true;
      parts.contents.push_back({prefix + name, {}, std::move(values)});
    }
  };
  place_image(file.on_whole);
  add("", file.on_whole);
  for (std::size_t i = 0; i < file.pieces.size(); ++i) {
    VtkPiece& piece = file.pieces[i];
    if (!piece.cells.empty() || piece.types) throw Unsupported("it is a grid that lists cells");
    const std::string prefix = file.pieces.size() > 1 ? fmt::format("piece {}/", i) : "";
    if (piece.points) {
      piece.points->is_positions = true;
      piece.on_points.push_back({"(positions)", *piece.points});
    }
    add(prefix + "points/", piece.on_points);
    add(prefix + "cells/", piece.on_cells);
  }
  parts.contents.push_back({"(keys of arrays)", Bytes::owning(std::move(file.other_keys)), Opaque{}});
  return parts;
}

}  // namespace

std::int32_t vtk_index(double number) {
  if (!(number >= 0 && number <= INT32_MAX) || number != std::floor(number))
    fail("{} in the lists of cells is out of range", number);
  return static_cast<std::int32_t>(number);
}

// Flattened for the same reason as `read_numbers`.
[[gnu::flatten]] Polygons vtk_cells(const Tensor& connectivity, const Tensor& ends, bool from_zero) {
  Polygons cells;
  const std::size_t size = connectivity.size();
  cells.corners.reserve(size);
  if (from_zero && ends.size() > 0 && ends[0] != 0) fail("the offsets of the cells do not start at 0");
  for (std::size_t i = from_zero ? 1 : 0, count = ends.size(); i < count; ++i) {
    const auto end = static_cast<std::size_t>(vtk_index(ends[i]));
    if (end < cells.corners.size() || end > size)
      fail("offset {} is {}, which is out of order or past the {} corners", i, end, size);
    while (cells.corners.size() < end) cells.corners.push_back(vtk_index(connectivity[cells.corners.size()]));
    cells.end_face();
  }
  if (cells.corners.size() != size)
    fail("the cells' offsets end at {}, and there are {} corners", cells.corners.size(), size);
  return cells;
}

Tensor vtk_labels(const std::vector<std::string>& strings, std::size_t components) {
  std::vector<std::int64_t> labels(strings.size());
  std::ranges::transform(strings, labels.begin(),
                         [](const std::string& text) { return static_cast<std::int64_t>(label_of(text)); });
  if (labels.size() % components != 0) fail("its strings do not make whole rows");
  return tensor_of(labels, {labels.size() / components, components});
}

Value value_of(VtkFile file, const Source& source) {
  if (file.is_grid && !source.details()) throw Unsupported("it is a structured grid, which has no faces");
  if (file.is_grid) return parts_of(std::move(file));
  Model model;
  std::vector<std::size_t> first_points;
  for (VtkPiece& piece : file.pieces) {
    const std::size_t points = first_points.emplace_back(model.vertex_data.rows);
    const std::size_t cells = model.faces.size();
    if (piece.points && piece.points->shape[1] != 3)
      fail("its points have {} coordinates, not 3", piece.points->shape[1]);
    piece.points ? add_points(*piece.points, model) : add_position_columns(model, Precision::float32);
    add_cells(piece, points, model);
    if (!source.details()) continue;
    add_fields(piece.on_points, points, model.vertex_data.rows, "point", model.vertex_data, source.allowance());
    add_fields(piece.on_cells, cells, model.faces.size(), "cell", model.face_data, source.allowance());
    piece = {};
  }
  if (file.is_parallel) {
    add_position_columns(model, Precision::float32);
    fill_out_fields(model, source.allowance());
    join_pieces(model, first_points);
  }
  for (const auto& [name, values] : file.on_whole) {
    add_ordered_table(values, "field " + name, model);
    if (may_follow_order(values, model)) model.numbered_by = "the values of the field " + excerpt(name);
  }
  if (!file.other_keys.empty()) model.facts["keys of arrays"] = file.other_keys;
  model.not_geometry = {"keys of arrays"};
  return finish_cells(std::move(model), source);
}

}  // namespace ordito::formats
