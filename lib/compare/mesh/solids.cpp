#include "compare/mesh/solids.hpp"

#include <algorithm>
#include <numeric>

namespace ordito::compare {
namespace {

constexpr const char* kPlace = "place in the cell";

using Turn = std::vector<std::size_t>;

/// All that two turns lead to.
std::vector<Turn> closure(const Turn& one, const Turn& other) {
  std::vector<Turn> all{one};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const Turn* step : {&one, &other}) {
      Turn next;
      for (const std::size_t k : *step) next.push_back(all[i][k]);
      if (std::ranges::count(all, next) == 0) all.push_back(std::move(next));
    }
  }
  return all;
}

/// Null for a cell that has no turns, or more corners than they move.
const std::vector<Turn>* turns_of(CellType type, std::size_t corners) {
  static const std::map<CellType::Form, std::vector<Turn>> kTurns{
      {CellType::Form::tetrahedron, closure({1, 2, 0, 3}, {1, 0, 3, 2})},
      {CellType::Form::pyramid, closure({1, 2, 3, 0, 4}, {1, 2, 3, 0, 4})},
      {CellType::Form::wedge, closure({1, 2, 0, 4, 5, 3}, {3, 5, 4, 0, 2, 1})},
      {CellType::Form::hexahedron, closure({1, 2, 3, 0, 5, 6, 7, 4}, {3, 2, 6, 7, 0, 1, 5, 4})}};
  const auto found = kTurns.find(type.form);
  return found != kTurns.end() && found->second[0].size() == corners ? &found->second : nullptr;
}

template <class T>
void turn_in_place(const Turn& turn, T* values) {
  std::array<T, 8> old{};
  std::copy_n(values, turn.size(), old.begin());
  for (std::size_t k = 0; k < turn.size(); ++k) values[k] = old[turn[k]];
}

}  // namespace

void add_cell_columns(Model& model) {
  model.cell_types.resize(model.faces.size());
  std::vector<double>& types = model.face_data.column("cell type", Precision::integer).values;
  std::vector<double>& places = model.corner_data.column(kPlace, Precision::integer).values;
  places.resize(model.faces.corners.size());
  for (std::size_t cell = 0; const CellType type : model.cell_types) {
    types.push_back(type.number);
    double* first = places.data() + model.faces.start(cell);
    if (type.number != 0) std::iota(first, first + model.faces[cell].size(), 0);
    ++cell;
  }
}

bool turn_solids(Model& model) {
  // Along a direction that no grid has, so that noise seldom changes which corner is the lowest.
  const std::deque<Column>& xyz = model.vertex_data.columns;
  const auto height = [&](std::int32_t vertex) {
    return xyz[0].values[vertex] + 0.7548776662 * xyz[1].values[vertex] + 0.5698402910 * xyz[2].values[vertex];
  };
  bool any = false;
  for (std::size_t cell = 0; cell < model.cell_types.size(); ++cell) {
    const auto corners = model.faces[cell];
    const std::vector<Turn>* turns = turns_of(model.cell_types[cell], corners.size());
    if (turns == nullptr) continue;
    any = true;
    std::array<double, 8> heights{};
    std::ranges::transform(corners, heights.begin(), height);
    const Turn& best = *std::ranges::min_element(
        *turns, {}, [&](const Turn& turn) { return std::pair(heights[turn[0]], heights[turn[1]]); });
    turn_in_place(best, &model.faces.corners[model.faces.start(cell)]);
    for (Column& column : model.corner_data.columns) {
      if (column.name != kPlace) turn_in_place(best, &column.values[model.faces.start(cell)]);
    }
  }
  return any;
}

}  // namespace ordito::compare
