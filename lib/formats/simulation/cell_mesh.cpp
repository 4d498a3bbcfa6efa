#include "formats/simulation/cell_mesh.hpp"

#include "base/text.hpp"
#include "geometry/boundary.hpp"

namespace ordito::formats {
namespace {

using Form = CellType::Form;

struct Family {
  Form form;
  std::size_t corners;
  std::vector<int> numbers;
};

}  // namespace

CellType vtk_cell_type(double number, std::size_t corners) {
  static const std::array kFamilies{Family{Form::polygon, 3, {5, 9, 7}},
                                    Family{Form::tetrahedron, 4, {10, 24, 71, 78}},
                                    Family{Form::hexahedron, 8, {12, 25, 29, 33, 72, 79}},
                                    Family{Form::wedge, 6, {13, 26, 31, 32, 73, 80}},
                                    Family{Form::pyramid, 5, {14, 27, 37, 74, 81}},
                                    Family{Form::triangle, 3, {22, 34, 69, 76}},
                                    Family{Form::quad, 4, {23, 28, 30, 70, 77}},
                                    Family{Form::pixel, 4, {8}},
                                    Family{Form::voxel, 8, {11}},
                                    Family{Form::strip, 1, {6}}};
  if (!(number >= 0 && number < 256) || number != std::floor(number)) fail("{} is not a type of cell", number);
  auto type = static_cast<std::uint16_t>(number);
  if (corners == 0 || type == 0) throw Unsupported("it has an empty cell");
  if ((type == 2 && corners == 1) || (type == 4 && corners == 2)) --type;  // A vertex or a line, however it is listed.
  if (type == 7 && corners < 3) return {Form::other, type};
  for (const Family& family : kFamilies) {
    if (std::ranges::count(family.numbers, type) == 0) continue;
    if (corners < family.corners) fail("a cell of type {} has only {}", type, counted(corners, "point"));
    return {family.form, family.form == Form::polygon ? std::uint16_t{0} : type};
  }
  return {Form::other, type};
}

void add_points(const Tensor& points, Model& model) {
  Table& table = model.vertex_data;
  add_position_columns(model, points.type == Scalar::f32 ? Precision::float32 : Precision::float64);
  const std::size_t count = points.size() / 3;
  check_limit(table.rows + count, "points");
  for (std::size_t axis = 0; axis < 3; ++axis) {
    Column& column = table.columns[axis];
    if (points.type != Scalar::f32) column.precision = Precision::float64;
    column.values.resize(table.rows + count);
    for (std::size_t i = 0; i < count; ++i) column.values[table.rows + i] = points[3 * i + axis];
  }
  table.rows += count;
}

void add_ordered_table(const Tensor& values, const std::string& name, Model& model) {
  if (model.other_data.contains(name)) throw Unsupported("it has two arrays named " + excerpt(name));
  Table& table = model.other_data[name];
  table.rows = values.size();
  table.number_rows();
  for (std::size_t i = 0; i < table.rows; ++i) {
    table.set(name, precision_of(values.type), i, values[i]);
    if (values.lacks(i) != 0)
      table.set(name + "[low bits]", Precision::integer, i, static_cast<double>(values.lacks(i)));
  }
  table.finish(table.rows);
}

void fill_out_fields(Model& model, Allowance& allowance) {
  allowance.take(model.vertex_data.rows * model.vertex_data.columns.size() +
                 model.faces.size() * model.face_data.columns.size());
  model.finish_tables();
}

Model finish_cells(Model model, const Source& source) {
  add_position_columns(model, Precision::float64);
  if (std::ranges::count(model.cell_types, CellType{}) == std::ssize(model.cell_types)) model.cell_types.clear();
  if (source.details()) {
    fill_out_fields(model, source.allowance());
    return model;
  }
  Model surface;
  for (std::size_t i = 0; i < 3 * model.vertex_data.rows; ++i) {
    const double x = model.vertex_data.columns[i % 3].values[i / 3];
    if (!surface.add_coordinate(x, source.wide())) fail("a coordinate of point {} {}", i / 3, coordinate_fault(x));
  }
  surface.faces = surface_of(model, source.wide() ? centred_positions(surface.wide_positions) : surface.positions);
  if (std::ranges::any_of(model.cell_types, [](CellType type) { return type.number == kVtkPolyhedron; }))
    surface.warnings.emplace_back("polyhedra are left out of the surface");
  if (std::ranges::any_of(model.cell_types, [](CellType type) { return type.form != Form::other && type.number > 20; }))
    surface.warnings.emplace_back("cells of higher order are taken as straight between their corners");
  surface.cell_corners = std::move(model.faces.corners);
  return surface;
}

}  // namespace ordito::formats
