#include "compare/mesh/remeshed.hpp"

#include <fmt/format.h>

#include <bit>

#include "base/text.hpp"
#include "compare/fields.hpp"
#include "geometry/boundary.hpp"
#include "geometry/crossings.hpp"
#include "geometry/distance.hpp"
#include "geometry/edges.hpp"
#include "geometry/same_shape.hpp"
#include "geometry/sets.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::compare {
namespace {

using Form = CellType::Form;
using Origin = std::array<double, 3>;

std::uint64_t bits_of(double x) { return std::isnan(x) ? ~std::uint64_t{0} : std::bit_cast<std::uint64_t>(x + 0.0); }

/// An attribute of vertices or corners can be compared only if it is the same everywhere.
std::string varying_attribute(const Model& a, const Model& b) {
  for (const auto table : {&Model::vertex_data, &Model::corner_data}) {
    for (std::size_t k = table == &Model::vertex_data ? 3 : 0; k < (a.*table).columns.size(); ++k) {
      const Column& ours = (a.*table).columns[k];
      const Column* theirs = (b.*table).find(ours.name);
      if (a.is_derived(ours.name) || ours.name == "place in the cell") continue;
      const auto is_constant = [&](const Column& column) {
        return std::ranges::all_of(column.values, [&](double x) { return bits_of(x) == bits_of(ours.values[0]); });
      };
      if (theirs == nullptr || ours.values.empty() || !is_constant(ours) || !is_constant(*theirs)) return ours.name;
    }
  }
  return "";
}

/// 1 for points too. None for a cell whose shape its corners do not give.
std::optional<int> dimension_of(const Model& model, std::size_t cell) {
  constexpr std::uint16_t kLastLine = 4;
  constexpr std::uint16_t kLastStraight = 14;
  const CellType type = model.cell_types.empty() ? CellType{} : model.cell_types[cell];
  if (type.number > (type.form == Form::other ? kLastLine : kLastStraight)) return std::nullopt;
  return type.form == Form::other ? 1 : type.form < Form::tetrahedron ? 2 : 3;
}

/// By dimension, group and attributes.
using Regions = std::map<std::vector<std::uint64_t>, std::vector<Row>>;

std::optional<Regions> regions_of(const Model& model, const std::vector<std::string>& attributes, bool by_group) {
  std::vector<const Column*> columns(attributes.size());
  std::ranges::transform(attributes, columns.begin(), [&](const auto& name) { return model.face_data.find(name); });
  Regions regions;
  std::vector<std::uint64_t> key;
  for (Row cell = 0; cell < model.faces.size(); ++cell) {
    const std::optional<int> dimension = dimension_of(model, cell);
    if (!dimension) return std::nullopt;
    key = {static_cast<std::uint64_t>(*dimension), by_group ? model.groups[cell] : 0};
    for (const Column* column : columns) key.push_back(bits_of(column != nullptr ? column->values[cell] : kAbsent));
    regions[key].push_back(cell);
  }
  return regions;
}

Origin position_in(const Model& model, std::size_t vertex) {
  const std::deque<Column>& xyz = model.vertex_data.columns;
  return {xyz[0].values[vertex], xyz[1].values[vertex], xyz[2].values[vertex]};
}

Origin corner_of(const Model& model, Row cell) { return position_in(model, model.faces[cell][0]); }

/// Takes regions out of a model, in time that follows from their own size.
class Cutter {
 public:
  explicit Cutter(const Model& model) : model_(model), numbers_(model.vertex_data.rows, -1) {}

  /// None for solids that overlap.
  std::optional<Figure> cut(const std::vector<Row>& cells, std::uint64_t dimension, const Origin& origin) {
    const bool is_surface = dimension > 1;
    Figure shape{{}, is_surface, !model_.unindexed && !model_.splits_at_seams};
    Model region;
    std::vector<std::int32_t> taken;
    for (const Row cell : cells) {
      for (const std::int32_t vertex : model_.faces[cell]) {
        if (numbers_[vertex] < 0) {
          numbers_[vertex] = static_cast<std::int32_t>(taken.size());
          taken.push_back(vertex);
          for (std::size_t k = 0; k < 3; ++k)
            shape.mesh.vertices.push_back(static_cast<float>(position_in(model_, vertex)[k] - origin[k]));
        }
        region.faces.corners.push_back(numbers_[vertex]);
      }
      region.faces.end_face();
      if (!model_.cell_types.empty()) region.cell_types.push_back(model_.cell_types[cell]);
    }
    for (const std::int32_t vertex : taken) numbers_[vertex] = -1;
    if (dimension == 3 && solids_overlap(region, shape.mesh.vertices)) return std::nullopt;
    if (is_surface) {
      Polygons surface = surface_of(region, shape.mesh.vertices);
      shape.polygons = polygons_of_triangles(surface);
      shape.mesh.faces = triangulate(std::move(surface), shape.mesh.vertices);
    } else {
      shape.mesh.faces = segments_of(region);
    }
    return shape;
  }

 private:
  static std::vector<std::int32_t> segments_of(const Model& region) {
    constexpr std::uint16_t kLastPoint = 2;
    std::vector<std::int32_t> faces;
    for (std::size_t cell = 0; cell < region.faces.size(); ++cell) {
      const auto ends = region.faces[cell];
      const std::size_t step = region.cell_types[cell].number > kLastPoint && ends.size() > 1 ? 1 : 0;
      for (std::size_t k = step; k < ends.size(); ++k) faces.insert(faces.end(), {ends[k - step], ends[k], ends[k]});
    }
    return faces;
  }

  const Model& model_;
  std::vector<std::int32_t> numbers_;
};

/// Infinite if a coordinate is not a number that distances can be squared of.
double largest_coordinate(const Figure& shape) {
  double largest = 0;
  for (const float x : shape.mesh.vertices)
    largest = std::abs(x) < 1e18 ? std::max<double>(largest, std::abs(x)) : HUGE_VAL;
  return largest;
}

/// Parts that lie far apart do not widen it.
double diagonal_of_largest_part(const Model& model) {
  std::vector<double> xyz(3 * model.vertex_data.rows);
  for (std::size_t i = 0; i < xyz.size(); ++i) xyz[i] = model.vertex_data.columns[i % 3].values[i / 3];
  if (!std::ranges::all_of(xyz, [](double x) { return std::isfinite(x); })) return 0;
  const std::vector<std::int32_t> corners = welded<double>(xyz, model.faces.corners);
  Sets parts(model.vertex_data.rows);
  for (std::size_t cell = 0; cell < model.faces.size(); ++cell) {
    for (std::size_t i = model.faces.start(cell) + 1; i < model.faces.start(cell + 1); ++i)
      parts.join(corners[i - 1], corners[i]);
  }
  std::map<Row, std::array<Extent, 3>> boxes;
  for (const std::size_t vertex : corners) {
    std::array<Extent, 3>& box = boxes[parts.root(vertex)];
    for (std::size_t k = 0; k < 3; ++k) box[k].add({&xyz[3 * vertex + k], 1});
  }
  double largest = 0;
  for (const auto& [root, box] : boxes)
    largest = std::max(largest, std::hypot(box[0].width(), box[1].width(), box[2].width()));
  return largest;
}

std::vector<float> positions_from(const Model& model, const Origin& origin) {
  std::vector<float> positions(3 * model.vertex_data.rows);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const double offset = model.vertex_data.columns[i % 3].values[i / 3] - origin[i % 3];
    positions[i] = std::abs(offset) < 1e18 ? static_cast<float>(offset) : 1e18F;
  }
  return positions;
}

/// Its vertices that no cell uses, each as a face.
std::vector<std::int32_t> loose_points_of(const Model& model) {
  std::vector<std::int32_t> faces;
  for (const std::int32_t vertex : model.unused_vertices()) faces.insert(faces.end(), 3, vertex);
  return faces;
}

void drop_enclosed(TriangleMesh& loose, const TriangleMesh& surface) {
  std::vector<Point> points(surface.vertex_count());
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = point_at(surface.vertices, i);
  const crossings::Tree tree({points, surface.faces, {}}, std::vector<std::uint8_t>(surface.face_count()));
  const std::vector<std::uint32_t> labels(surface.face_count());
  std::erase_if(loose.faces,
                [&](std::int32_t vertex) { return tree.winding(point_at(loose.vertices, vertex), labels, 1) != 0; });
}

/// One that a mesher has left behind on the surface, or among solid cells, does not count.
bool has_stray_point(const Model& ours, const Model& theirs, double limit) {
  TriangleMesh loose{{}, loose_points_of(ours)};
  if (loose.faces.empty()) return false;
  const Origin origin = corner_of(ours, 0);
  loose.vertices = positions_from(ours, origin);
  TriangleMesh other = surface_mesh(theirs, positions_from(theirs, origin));
  if (std::ranges::any_of(theirs.cell_types, [](CellType type) { return type.form >= Form::tetrahedron; }))
    drop_enclosed(loose, other);
  std::ranges::copy(loose_points_of(theirs), std::back_inserter(other.faces));
  return !loose.faces.empty() && (other.faces.empty() || bound_distance(loose, other, limit).beyond);
}

}  // namespace

std::string size_in_words(const Model& model) {
  const auto [positions, faces] = surface_mesh(model, positions_from(model, corner_of(model, 0)));
  double area = 0;
  double volume = 0;
  for (std::size_t i = 0; i < faces.size(); i += 3) {
    const Triangle corners = triangle_at(positions, &faces[i]);
    const Point normal = normal_of(corners);
    area += length(normal) / 2;
    volume += dot(corners[0], normal) / 6;
  }
  bool is_closed = !faces.empty();
  Edges(welded<float>(positions, faces), model.vertex_data.rows)
      .for_each([&](std::int32_t, std::int32_t, Edges::Uses uses) { is_closed = is_closed && uses.size() % 2 == 0; });
  return fmt::format("{}, {}, an area of {:.6g}{}", counted(model.vertex_data.rows, "vertex", "vertices"),
                     counted(model.faces.size(), model.cell_types.empty() ? "face" : "cell"), area,
                     is_closed ? fmt::format(" and a volume of {:.6g}", volume) : "");
}

double distance_limit(const Model& a, const Model& b, const Tolerance& tolerance) {
  const double share = tolerance.is_given() ? tolerance.relative.value_or(0) : 1e-5;
  const double diagonal = share == 0 ? 0 : std::min(diagonal_of_largest_part(a), diagonal_of_largest_part(b));
  return std::max(tolerance.absolute.value_or(0), share * diagonal);
}

std::string why_not_remeshed(const Model& a, const Model& b, double limit) {
  for (const std::string& name : {varying_attribute(a, b), varying_attribute(b, a)}) {
    if (!name.empty()) return excerpt(name) + " cannot be compared across two meshes, which needs --geometry-only";
  }
  std::vector<std::string> attributes;
  for (const Model* model : {&a, &b}) {
    for (const Column& column : model->face_data.columns) {
      if (column.name != "cell type" && !(model->unindexed && model->is_derived(column.name)))
        attributes.push_back(column.name);
    }
  }
  const bool by_group = !a.groups.empty() && !b.groups.empty();
  const std::optional<Regions> ours = regions_of(a, attributes, by_group);
  const std::optional<Regions> theirs = regions_of(b, attributes, by_group);
  if (!ours || !theirs) return "the shape of polyhedra and of cells of higher order is not compared";
  if (!std::ranges::equal(*ours, *theirs, {}, &Regions::value_type::first, &Regions::value_type::first))
    return attributes.empty() && !by_group ? "their cells have other dimensions"
                                           : "their faces or cells have other dimensions or attributes";

  Cutter first(a);
  Cutter second(b);
  for (const auto& [key, cells] : *ours) {
    const Origin origin = corner_of(a, cells[0]);
    const std::optional<Figure> x = first.cut(cells, key[0], origin);
    const std::optional<Figure> y = second.cut(theirs->at(key), key[0], origin);
    if (!x || !y) return fmt::format("cells of the {} are tangled, turned or overlap", x ? "second" : "first");
    const double rounding = 0x1p-22 * std::max(largest_coordinate(*x), largest_coordinate(*y));  // Of both, to float32.
    if (std::isinf(rounding)) return "a coordinate is not finite, or beyond 1e18";
    if (const double finest = std::max(2 * rounding, 1e-18); !(limit > finest))
      return fmt::format("a tolerance under {:.2g} is too fine to tell", finest);
    if (std::string found = difference_in_shape(*x, *y, limit - rounding, origin); !found.empty())
      return ours->size() > 1
                 ? fmt::format("{}, in the region of {} {}", found, a.cell_types.empty() ? "face" : "cell", cells[0])
                 : found;
  }
  return has_stray_point(a, b, limit) || has_stray_point(b, a, limit) ? "a point that no face uses has moved" : "";
}

}  // namespace ordito::compare
