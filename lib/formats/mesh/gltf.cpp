// The geometry of a glTF file's default scene, with the nodes' transforms applied.
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/mesh/gltf_transform.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;

/// The name that the other formats' readers give the same thing.
std::string column_name(const std::string& attribute, std::size_t k) {
  if (attribute == "NORMAL" && k < 3) return std::array{"nx", "ny", "nz"}[k];
  if (attribute == "TEXCOORD_0" && k < 2) return std::array{"u", "v"}[k];
  if (attribute == "COLOR_0" && k < 4) return std::array{"red", "green", "blue", "alpha"}[k];
  return fmt::format("{}[{}]", attribute, k);
}

class SceneReader {
 public:
  explicit SceneReader(const Source& source) : file_(source), details_(source.details()), wide_(source.wide()) {}

  Model read() {
    model_.triangles_only = model_.v_from_top = model_.splits_at_seams = true;
    if (details_) add_position_columns(model_, Precision::float64);
    for (const Placement& placement : find_placements()) {
      std::map<std::string, Range> added;  // Primitives often share their vertices.
      const json& primitives = file_.entry("meshes", placement.mesh).at("primitives");
      for (std::size_t i = 0; i < primitives.size(); ++i) {
        at_place(fmt::format("mesh {}, primitive {}", placement.mesh, i),
                 [&] { add_primitive(primitives.at(i), placement, added); });
      }
    }
    if (details_) {
      model_.finish_tables();
      settle_precision();
      add_gltf_remainder(file_, placed_meshes_, model_);
    }
    model_.warnings.assign(warnings_.begin(), warnings_.end());
    return std::move(model_);
  }

 private:
  static constexpr int kTriangles = 4, kStrip = 5, kFan = 6;

  struct Placement {
    std::size_t mesh;
    Transform transform;
    const json* skin = nullptr;
  };
  struct Range {
    std::size_t first, count;
    bool mirrored;
  };

  /// Walks the scene without recursion, and counts its size before any of it is built.
  std::vector<Placement> find_placements() {
    const json& root = file_.root();
    const bool has_scene = !optional_member(root, "scenes").empty();
    if (!has_scene && !details_) fail("it has no scene, so no faces are placed");
    std::vector<std::pair<const json*, Transform>> waiting;
    const auto push = [&](const json& nodes, const Transform& parent) {
      for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) waiting.emplace_back(&*node, parent);
    };
    const json tops = has_scene ? optional_member(file_.entry("scenes", root.value("scene", json(0))), "nodes")
                                : json(file_.root_nodes());
    push(tops, {});

    std::vector<Placement> placements;
    std::set<const json*> visited;
    while (!waiting.empty()) {
      const auto [index, parent] = waiting.back();
      waiting.pop_back();
      const json& node = file_.entry("nodes", *index);
      if (!visited.insert(&node).second) fail("node {} has two parents or is its own ancestor", index->dump());
      const Transform transform = parent.after(local_transform(node));
      if (node.contains("mesh")) place_mesh(node, transform, placements);
      if (details_ && !node.contains("mesh") && !node.contains("children")) add_empty_node(transform);
      push(optional_member(node, "children"), transform);
    }
    // A file without scenes is a library of meshes, which need no nodes.
    for (std::size_t i = 0; !has_scene && i < optional_member(root, "meshes").size(); ++i) {
      if (!placed_meshes_.contains(i)) place_mesh({{"mesh", i}}, {}, placements);
    }
    return placements;
  }

  /// Such as a point of attachment. One that stands at the origin says nothing.
  void add_empty_node(const Transform& transform) {
    if (transform.is_identity()) return;
    Table& table = model_.other_data["nodes without a mesh"];
    const std::array<Vector, 4> parts{transform.shift, transform.x, transform.y, transform.z};
    for (std::size_t k = 0; k < 12; ++k) {
      const Vector& part = parts[k / 3];
      const std::string name = k < 3 ? std::string(1, "xyz"[k]) : fmt::format("axes[{}]", k - 3);
      table.set(name, Precision::float64, table.rows, std::array{part.x, part.y, part.z}[k % 3]);
    }
    ++table.rows;
  }

  /// Placed positions are float32, like those of a file that has them baked in, unless that would hide a real move.
  void settle_precision() {
    std::deque<Column>& columns = model_.vertex_data.columns;
    double size = 0;
    for (std::size_t k = 0; k < 3; ++k) {
      const Column& axis = columns[k];
      if (!axis.values.empty()) size = std::hypot(size, std::ranges::max(axis.values) - std::ranges::min(axis.values));
    }
    if (model_.rounding.largest > 1e-6 * size) return;
    for (std::size_t k = 0; k < 3; ++k) {
      Column& axis = columns[k];
      axis.precision = Precision::float32;
      for (double& x : axis.values) x = static_cast<float>(x);
    }
  }

  /// A skinned mesh is placed by its joints alone.
  std::vector<Transform> skinned(const Placement& placement, const json& attributes, std::size_t vertices) {
    if (placement.skin == nullptr) return {};
    if (world_.empty()) world_ = world_transforms(file_);
    const auto [joints, is_new] = joints_.try_emplace(placement.skin);
    if (is_new) joints->second = joint_transforms(file_, *placement.skin, world_);
    return skin_transforms(file_, attributes, joints->second, vertices);
  }

  void place_mesh(const json& node, const Transform& transform, std::vector<Placement>& placements) {
    const json& mesh = file_.entry("meshes", node["mesh"]);
    const auto number = node["mesh"].get<std::size_t>();
    placed_meshes_.insert(number);
    const json* skin = node.contains("skin") ? &file_.entry("skins", node["skin"]) : nullptr;
    const json& weights = optional_member(node.contains("weights") ? node : mesh, "weights");
    if (std::any_of(weights.begin(), weights.end(), [](const json& weight) { return weight != 0; })) {
      warnings_.insert("morph targets are not applied: the mesh is read in its base shape");
    }
    const std::vector<Transform> copies = instances(node);
    std::set<std::string> counted_vertices;
    for (const json& primitive : mesh.at("primitives")) {
      const json& attributes = primitive.at("attributes");
      if (!attributes.contains("POSITION")) continue;
      const std::size_t vertices = file_.rows(attributes["POSITION"]);
      const std::size_t corners = primitive.contains("indices") ? file_.rows(primitive["indices"]) : vertices;
      const std::size_t faces = primitive.value("mode", kTriangles) > kTriangles ? corners : corners / 3;
      check_limit(vertices, "vertices");
      check_limit(faces, "faces");
      if (counted_vertices.insert(json_text(attributes)).second)
        check_limit(planned_vertices_ += vertices * copies.size(), "vertices");
      check_limit(planned_faces_ += faces * copies.size(), "faces");
    }
    for (const Transform& copy : copies) placements.push_back({number, transform.after(copy), skin});
  }

  /// The copies that EXT_mesh_gpu_instancing makes of a node's mesh, or else the one.
  std::vector<Transform> instances(const json& node) {
    const json& attributes =
        optional_member(optional_member(optional_member(node, "extensions"), "EXT_mesh_gpu_instancing"), "attributes");
    if (attributes.empty()) return {Transform{}};
    const std::size_t count = file_.accessor(attributes.front()).rows;
    const auto read = [&](const char* name, const std::vector<double>& otherwise) {
      std::vector<double> values;
      if (attributes.contains(name)) values = file_.accessor(attributes[name]).values;
      for (std::size_t i = 0; !attributes.contains(name) && i < count; ++i)
        values.insert(values.end(), otherwise.begin(), otherwise.end());
      if (values.size() != count * otherwise.size()) fail("the instances' {} has the wrong size", name);
      return values;
    };
    const std::vector<double> t = read("TRANSLATION", {0, 0, 0});
    const std::vector<double> q = read("ROTATION", {0, 0, 0, 1});
    const std::vector<double> s = read("SCALE", {1, 1, 1});
    std::vector<Transform> copies(count);
    for (std::size_t i = 0; i < count; ++i) copies[i] = from_parts({&t[3 * i], 3}, {&q[4 * i], 4}, {&s[3 * i], 3});
    return copies;
  }

  void add_primitive(const json& primitive, const Placement& placement, std::map<std::string, Range>& added) {
    const json& attributes = primitive.at("attributes");
    const int mode = primitive.value("mode", kTriangles);
    if (mode < 0 || mode > kFan) fail("{} is not a primitive mode", mode);
    if (!attributes.contains("POSITION")) {
      warnings_.insert("a primitive without POSITION is skipped");
      model_.facts["primitives without positions"] += json_text(primitive);
      return;
    }
    const auto [range, is_new] = added.try_emplace(json_text(attributes));
    if (is_new) range->second = add_vertices(primitive, placement);
    if (mode < kTriangles) {
      if (details_ && primitive.contains("material")) {
        const double label = gltf_material_label(file_, primitive["material"]);
        if (mode > 0) model_.facts["materials of lines"] += fmt::format("{} ", label);
        for (std::size_t i = 0; mode == 0 && i < range->second.count; ++i)
          model_.vertex_data.set("material", Precision::label, range->second.first + i, label);
      }
      return;
    }

    const std::size_t first_face = model_.faces.size();
    add_triangles(read_corners(primitive, range->second), mode, range->second.mirrored);
    if (details_ && primitive.contains("material")) {
      const double label = gltf_material_label(file_, primitive["material"]);
      for (std::size_t face = first_face; face < model_.faces.size(); ++face) {
        model_.face_data.set("material", Precision::label, face, label);
      }
    }
  }

  Range add_vertices(const json& primitive, const Placement& placement) {
    const json& attributes = primitive["attributes"];
    if (!file_.has_data(attributes["POSITION"])) fail("its positions have no data");
    const Accessor positions = file_.accessor(attributes["POSITION"]);
    if (positions.width != 3) fail("its positions have {} coordinates, not 3", positions.width);
    std::vector<Transform> transforms = skinned(placement, attributes, positions.rows);
    if (transforms.empty()) transforms = {placement.transform};
    for (std::size_t i = 0; i < positions.rows; ++i) {
      Vector p{positions.values[3 * i], positions.values[3 * i + 1], positions.values[3 * i + 2]};
      if (const Transform& transform = transforms[i % transforms.size()]; !transform.is_identity())
        p = transform.point(p);
      for (std::size_t axis = 0; const double x : {p.x, p.y, p.z}) {
        if (details_) {
          model_.rounding.round(x);
          model_.vertex_data.columns[axis++].values.push_back(x);
        } else if (!model_.add_coordinate(x, wide_)) {
          fail("a coordinate of vertex {} {}", i, coordinate_fault(x));
        }
      }
    }
    for (const auto& [name, index] : attributes.items()) {
      if (details_ && name != "POSITION") add_attribute(name, file_.accessor(index), positions.rows, transforms);
    }
    const Range range{model_.vertex_data.rows, positions.rows, transforms[0].mirrors()};
    model_.vertex_data.rows += range.count;
    return range;
  }

  void add_attribute(const std::string& name, Accessor attribute, std::size_t rows,
                     const std::vector<Transform>& transforms) {
    if (attribute.rows != rows) fail("{} has {} rows, and POSITION has {}", excerpt(name), attribute.rows, rows);
    for (std::size_t i = 0; name == "NORMAL" && attribute.width == 3 && i < rows; ++i) {
      const Transform& transform = transforms[i % transforms.size()];
      if (transform.is_identity()) continue;
      double* n = &attribute.values[3 * i];
      const auto turned = kernels::convert<float>(transform.normal({n[0], n[1], n[2]}));
      std::ranges::copy(std::array{turned.x, turned.y, turned.z}, n);
    }
    for (std::size_t k = 0; k < attribute.width; ++k) {
      std::vector<double>& values = model_.vertex_data.column(column_name(name, k), attribute.precision).values;
      values.resize(model_.vertex_data.rows, kAbsent);
      for (std::size_t i = 0; i < rows; ++i) values.push_back(attribute.values[i * attribute.width + k]);
    }
  }

  std::vector<std::int32_t> read_corners(const json& primitive, Range vertices) {
    std::vector<std::int32_t> corners;
    if (!primitive.contains("indices")) {
      for (std::size_t i = 0; i < vertices.count; ++i) corners.push_back(static_cast<std::int32_t>(vertices.first + i));
      return corners;
    }
    if (!file_.has_data(primitive["indices"])) fail("its indices have no data");
    const Accessor indices = file_.accessor(primitive["indices"]);
    if (indices.width != 1 || indices.precision != Precision::integer) fail("its indices are not single integers");
    for (const double index : indices.values) {
      if (index < 0 || index >= static_cast<double>(vertices.count)) {
        fail("vertex index {} at place {} is out of range: it has {} vertices", index, corners.size(), vertices.count);
      }
      corners.push_back(static_cast<std::int32_t>(vertices.first + static_cast<std::size_t>(index)));
    }
    return corners;
  }

  /// Strips and fans follow the specification's order of corners, on which samples depend.
  void add_triangles(const std::vector<std::int32_t>& p, int mode, bool mirrored) {
    if (mode == kTriangles ? p.size() % 3 != 0 : p.size() < 3) fail("{} corners do not make whole triangles", p.size());
    for (std::size_t i = 0; i + 2 < p.size(); i += mode == kTriangles ? 3 : 1) {
      std::array triangle{p[i], p[i + 1], p[i + 2]};
      if (mode == kFan) triangle = {p[i + 1], p[i + 2], p[0]};
      if (mirrored != (mode == kStrip && i % 2 == 1)) std::swap(triangle[1], triangle[2]);
      model_.faces.add(triangle);
    }
  }

  GltfFile file_;
  bool details_;
  bool wide_;
  Model model_;
  std::size_t planned_vertices_ = 0;
  std::size_t planned_faces_ = 0;
  std::set<std::size_t> placed_meshes_;
  std::set<std::string> warnings_;
  std::vector<Transform> world_;
  std::map<const json*, std::vector<Transform>> joints_;
};

}  // namespace

Model read_gltf(Source& source) {
  try {
    return SceneReader(source).read();
  } catch (const json::exception& error) {
    fail("not valid glTF: {}", json_fault(error));
  }
}

}  // namespace ordito::formats
