// What a VTK file holds, in the legacy format or in XML.
#pragma once

#include <optional>

#include "formats/numbers.hpp"

namespace ordito::formats {

struct VtkArray {
  std::string name;
  Tensor values;  ///< Rows by components. Text is a label for each string.
};

/// The lists of cells, in the order in which their fields count them. Only the first has `types`.
enum class VtkCells { typed, vertices, lines, polygons, strips };

struct VtkPiece {
  std::optional<Tensor> points;
  /// The corners are not checked yet. A polyhedron has the number of its faces, and then each one's size and corners.
  std::map<VtkCells, Polygons> cells;
  std::optional<Tensor> types;
  std::vector<VtkArray> on_points;
  std::vector<VtkArray> on_cells;
};

struct VtkFile {
  bool is_grid = false;      ///< Its cells are implied by the order of its points.
  bool is_parallel = false;  ///< Its pieces may have copies of each other's points and cells.
  std::vector<VtkPiece> pieces;
  std::vector<VtkArray> on_whole;
  std::string other_keys;  ///< What is said about arrays, but for their ranges.
};

/// A number of a file's lists as a corner or a count.
[[nodiscard]] std::int32_t vtk_index(double number);
/// Cell i runs up to `ends[i]`. A first end of 0, before all the others, is skipped if `from_zero`.
[[nodiscard]] Polygons vtk_cells(const Tensor& connectivity, const Tensor& ends, bool from_zero);
[[nodiscard]] Tensor vtk_labels(const std::vector<std::string>& strings, std::size_t components);

/// Drops ghost cells, and makes one point of those that several pieces have at one position with the same values.
void join_pieces(Model& model, std::span<const std::size_t> first_points);

/// A model, or for a grid its arrays as parts.
[[nodiscard]] Value value_of(VtkFile file, const Source& source);

}  // namespace ordito::formats
