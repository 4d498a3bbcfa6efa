// Makes one mesh of the pieces that the ranks of a parallel program wrote.
#include <numeric>

#include "formats/simulation/vtk.hpp"

namespace ordito::formats {
namespace {

/// Takes the marks of copies from a table. What else the field says, such as that a cell is hidden, stays.
std::vector<bool> take_ghosts(Table& table) {
  std::vector<bool> ghosts(table.rows);
  for (const std::string name : {"field vtkGhostType", "field vtkGhostLevels"}) {
    if (table.find(name) == nullptr) continue;
    std::vector<double>& marks = table.column(name, Precision::integer).values;
    for (std::size_t i = 0; i < table.rows; ++i) {
      if (std::isnan(marks[i])) marks[i] = 0;
      const double copy = name.ends_with("Type") ? std::fmod(marks[i], 2) : marks[i];
      ghosts[i] = ghosts[i] || copy != 0;
      marks[i] -= copy;
    }
    if (std::ranges::all_of(marks, [](double mark) { return mark == 0; })) table.remove(name);
  }
  return ghosts;
}

void keep_rows(Table& table, const std::vector<bool>& kept) {
  for (Column& column : table.columns) {
    for (std::size_t from = 0, to = 0; from < kept.size(); ++from) {
      if (kept[from]) column.values[to++] = column.values[from];
    }
  }
  table.finish(static_cast<std::size_t>(std::count(kept.begin(), kept.end(), true)));
}

/// Gives the points that stay: those of the other cells, and those of no cell that are no ghosts.
std::vector<bool> drop_ghost_cells(Model& model, std::vector<bool> ghost_points) {
  std::vector<bool> cells = take_ghosts(model.face_data);
  std::vector<bool> points = std::move(ghost_points);
  cells.flip();
  points.flip();
  for (const std::int32_t corner : model.faces.corners) points[corner] = false;
  const Polygons all = std::exchange(model.faces, {});
  const std::vector<CellType> types = std::exchange(model.cell_types, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!cells[i]) continue;
    for (const std::int32_t corner : all[i]) points[model.faces.corners.emplace_back(corner)] = true;
    model.faces.end_face();
    model.cell_types.push_back(types[i]);
  }
  keep_rows(model.face_data, cells);
  return points;
}

/// Ranks that each compute the value of a shared point may round it in other ways. Such copies become their mean.
class PointCopies {
 public:
  explicit PointCopies(Table& points) : columns_(points.columns) {
    for (const Column& column : columns_) {
      double largest = 0;
      for (const double x : column.values) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
      const double share = column.precision == Precision::float32 ? 0x1p-20 : 0x1p-40;
      rounding_.push_back(column.precision == Precision::integer ? 0 : share * largest);
    }
  }

  /// `point` stands for `count` copies so far. False if the values differ by more than rounding.
  bool merge(std::size_t point, std::size_t count, std::size_t copy) {
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      const double x = columns_[k].values[point];
      const double y = columns_[k].values[copy];
      if (x != y && !(std::abs(x - y) <= rounding_[k]) && !(std::isnan(x) && std::isnan(y))) return false;
    }
    for (Column& column : columns_) {
      double& x = column.values[point];
      if (x != column.values[copy]) x += (column.values[copy] - x) / static_cast<double>(count + 1);
    }
    return true;
  }

 private:
  std::deque<Column>& columns_;
  std::vector<double> rounding_;
};

}  // namespace

void join_pieces(Model& model, std::span<const std::size_t> first_points) {
  Table& points = model.vertex_data;
  const std::vector<bool> ghosts = take_ghosts(points);
  std::vector<bool> kept = drop_ghost_cells(model, ghosts);
  const auto position = [&](std::size_t i) {
    const auto bits = [&](std::size_t k) { return std::bit_cast<std::uint64_t>(points.columns[k].values[i] + 0.0); };
    return std::array{bits(0), bits(1), bits(2)};
  };
  std::vector<std::pair<std::array<std::uint64_t, 3>, std::uint32_t>> sorted;
  for (std::uint32_t i = 0; i < points.rows; ++i) {
    if (kept[i]) sorted.emplace_back(position(i), i);
  }
  std::ranges::sort(sorted);
  // Where one piece has two points at one position, as discontinuous elements do, a position does not tell a point.
  const auto piece_of = [&](std::size_t i) { return std::ranges::upper_bound(first_points, i); };
  if (std::ranges::adjacent_find(sorted, [&](const auto& a, const auto& b) {
        return a.first == b.first && piece_of(a.second) == piece_of(b.second);
      }) != sorted.end())
    sorted.clear();
  std::vector<std::uint32_t> stands_for(points.rows);
  std::iota(stands_for.begin(), stands_for.end(), 0);
  PointCopies copies(points);
  for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
    end = std::find_if(first, sorted.end(), [&](const auto& each) { return each.first != first->first; });
    const auto owner = std::find_if(first, end, [&](const auto& each) { return !ghosts[each.second]; });
    const std::uint32_t point = (owner != end ? owner : first)->second;
    for (std::size_t count = 1; const auto& [place, copy] : std::span(first, end)) {
      const bool is_owned = ghosts[copy] && !ghosts[point];
      if (copy == point || !(is_owned || copies.merge(point, count, copy))) continue;
      count += is_owned ? 0 : 1;
      stands_for[copy] = point;
      kept[copy] = false;
    }
  }
  std::vector<std::int32_t> numbers(points.rows);
  std::exclusive_scan(kept.begin(), kept.end(), numbers.begin(), 0);
  for (std::int32_t& corner : model.faces.corners) corner = numbers[stands_for[corner]];
  keep_rows(points, kept);
}

}  // namespace ordito::formats
