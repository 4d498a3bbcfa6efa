// What the readers of simulations' meshes share. They gather the details, whatever is asked for.
#pragma once

#include "formats/source.hpp"

namespace ordito::formats {

constexpr int kVtkPolyhedron = 42;

/// By VTK's number. Refuses a cell with too few corners for its type.
[[nodiscard]] CellType vtk_cell_type(double number, std::size_t corners);

/// Adds rows of x, y and z.
void add_points(const Tensor& points, Model& model);

/// Gives all rows the fields that only a few have.
void fill_out_fields(Model& model, Allowance& allowance);

/// Completes the tables, or gives the surface where the operations are to have it.
[[nodiscard]] Model finish_cells(Model model, const Source& source);

/// Adds rows whose order is data, beside the mesh.
void add_ordered_table(const Tensor& values, const std::string& name, Model& model);

}  // namespace ordito::formats
