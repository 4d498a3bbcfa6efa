#include "geometry/boundary.hpp"

#include <oneapi/tbb/parallel_sort.h>

#include <algorithm>
#include <array>

#include "geometry/points.hpp"
#include "geometry/triangulate.hpp"

namespace ordito {
namespace {

using Form = CellType::Form;
using Corners = std::span<const std::int32_t>;
using Quad = std::array<std::int32_t, 4>;  ///< A triangle's last corner is -1.

std::span<const Quad> sides_of(Form form) {
  static const std::map<Form, std::vector<Quad>> kSides{
      {Form::tetrahedron, {{0, 2, 1, -1}, {0, 1, 3, -1}, {1, 2, 3, -1}, {2, 0, 3, -1}}},
      {Form::pyramid, {{0, 3, 2, 1}, {0, 1, 4, -1}, {1, 2, 4, -1}, {2, 3, 4, -1}, {3, 0, 4, -1}}},
      {Form::wedge, {{0, 2, 1, -1}, {3, 4, 5, -1}, {0, 1, 4, 3}, {1, 2, 5, 4}, {2, 0, 3, 5}}},
      {Form::hexahedron, {{0, 3, 2, 1}, {4, 5, 6, 7}, {0, 1, 5, 4}, {1, 2, 6, 5}, {2, 3, 7, 6}, {3, 0, 4, 7}}},
      {Form::voxel, {{0, 2, 3, 1}, {4, 5, 7, 6}, {0, 1, 5, 4}, {1, 3, 7, 5}, {3, 2, 6, 7}, {2, 0, 4, 6}}},
      {Form::triangle, {{0, 1, 2, -1}}},
      {Form::quad, {{0, 1, 2, 3}}},
      {Form::pixel, {{0, 1, 3, 2}}}};
  const auto found = kSides.find(form);
  return found != kSides.end() ? std::span(found->second) : std::span<const Quad>();
}

/// Writers do not agree on which way a wedge's first triangle faces.
bool is_mirrored_wedge(Corners corners, std::span<const float> positions) {
  const Triangle base = triangle_at(positions, corners.data());
  return dot(normal_of(base), point_at(positions, corners[3]) - base[0]) < 0;
}

struct Side {
  Quad sorted;
  std::uint32_t cell;
  std::uint8_t place;  ///< Among the cell's sides.
  bool of_solid;
};

Quad side_at(Corners corners, Quad places) {
  for (std::int32_t& each : places) each = each < 0 ? -1 : corners[static_cast<std::size_t>(each)];
  return places;
}

Form form_of(const Model& model, std::size_t cell) {
  const Form form = model.cell_types[cell].form;
  if (form != Form::polygon || model.faces[cell].size() > 4) return form;
  return model.faces[cell].size() == 3 ? Form::triangle : Form::quad;
}

/// For each cell, a bit for each of its sides that belongs to the surface.
std::vector<std::uint8_t> outer_sides(const Model& model) {
  std::vector<Side> sides;
  for (std::uint32_t cell = 0; cell < model.faces.size(); ++cell) {
    const Form form = form_of(model, cell);
    for (std::uint8_t place = 0; const Quad& side : sides_of(form)) {
      sides.push_back({side_at(model.faces[cell], side), cell, place++, form >= Form::tetrahedron});
      std::sort(sides.back().sorted.begin(), sides.back().sorted.end());
    }
  }
  tbb::parallel_sort(sides, [](const Side& a, const Side& b) { return a.sorted < b.sorted; });
  std::vector<std::uint8_t> outer(model.faces.size());
  for (auto first = sides.begin(), end = first; first != sides.end(); first = end) {
    end = std::find_if(first, sides.end(), [&](const Side& side) { return side.sorted != first->sorted; });
    const auto solids = std::count_if(first, end, [](const Side& side) { return side.of_solid; });
    for (auto side = first; side != end; ++side) {
      if (solids == (side->of_solid ? 1 : 0)) outer[side->cell] |= 1 << side->place;
    }
  }
  return outer;
}

/// Twelve times the volume of the cone from the origin to a side, which may be twisted.
double cone_of(const Quad& side, std::span<const float> positions) {
  const auto at = [&](std::size_t k) { return point_at(positions, side[side[k] < 0 ? 0 : k]); };
  const auto cone = [&](std::size_t a, std::size_t b, std::size_t c) {
    return dot(at(a), normal_of({at(a), at(b), at(c)}));
  };
  return cone(0, 1, 2) + cone(0, 2, 3) + cone(1, 2, 3) + cone(1, 3, 0);
}

}  // namespace

bool solids_overlap(const Model& model, std::span<const float> positions) {
  const std::vector<std::uint8_t> outer = outer_sides(model);
  double held = 0;
  double enclosed = 0;
  std::array<bool, 2> has_sign{};
  for (std::size_t cell = 0; cell < model.faces.size(); ++cell) {
    double all = 0;
    double outside = 0;
    double magnitude = 0;
    for (std::size_t place = 0; const Quad& side : sides_of(form_of(model, cell))) {
      const double cone = cone_of(side_at(model.faces[cell], side), positions);
      all += cone;
      magnitude += std::abs(cone);
      if ((outer[cell] >> place++ & 1) != 0) outside += cone;
    }
    held += std::abs(all);
    // Rounding decides the sign of a sliver.
    if (std::abs(all) > 1e-5 * magnitude && form_of(model, cell) != Form::wedge) has_sign[all < 0 ? 0 : 1] = true;
    enclosed += all < 0 && form_of(model, cell) == Form::wedge ? -outside : outside;
  }
  return (has_sign[0] && has_sign[1]) || held > (1 + 1e-6) * std::abs(enclosed);
}

Polygons surface_of(const Model& model, std::span<const float> positions) {
  if (model.cell_types.empty()) return model.faces;
  const std::vector<std::uint8_t> outer = outer_sides(model);
  Polygons faces;
  for (std::size_t cell = 0; cell < model.faces.size(); ++cell) {
    const Corners corners = model.faces[cell];
    const Form form = form_of(model, cell);
    if (form == Form::polygon) faces.add(corners);
    for (std::size_t i = 0; form == Form::strip && i + 2 < corners.size(); ++i)
      faces.add(std::array{corners[i + i % 2], corners[i + 1 - i % 2], corners[i + 2]});
    for (std::size_t place = 0; outer[cell] >> place != 0; ++place) {
      if ((outer[cell] >> place & 1) == 0) continue;
      Quad side = side_at(corners, sides_of(form)[place]);
      const std::size_t count = side[3] < 0 ? 3 : 4;
      if (form == Form::wedge && is_mirrored_wedge(corners, positions)) std::swap(side[1], side[count - 1]);
      faces.add(Corners(side).first(count));
    }
  }
  return faces;
}

TriangleMesh surface_mesh(const Model& model, std::vector<float> positions) {
  std::vector<std::int32_t> triangles = triangulate(surface_of(model, positions), positions);
  return {std::move(positions), std::move(triangles)};
}

}  // namespace ordito
