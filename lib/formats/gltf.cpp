// The geometry of a glTF file's default scene, with the nodes' transforms applied.
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/gltf_file.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;
using Vector = kernels::Vec3<double>;

/// An affine map, by the images of the axes and of the origin.
struct Transform {
  Vector x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1}, shift{0, 0, 0};

  [[nodiscard]] Vector direction(const Vector& v) const {
    return {dot({x.x, y.x, z.x}, v), dot({x.y, y.y, z.y}, v), dot({x.z, y.z, z.z}, v)};
  }
  [[nodiscard]] Vector point(const Vector& v) const {
    const Vector d = direction(v);
    return {d.x + shift.x, d.y + shift.y, d.z + shift.z};
  }
  /// Normals turn by the inverse transpose, which is the matrix of cofactors up to a factor.
  [[nodiscard]] Vector normal(const Vector& n) const {
    const Vector turned = Transform{cross(y, z), cross(z, x), cross(x, y)}.direction(n);
    const double scale = (mirrors() ? -1 : 1) * length(n) / length(turned);
    return std::isfinite(scale) ? Vector{turned.x * scale, turned.y * scale, turned.z * scale} : n;
  }
  [[nodiscard]] Transform after(const Transform& inner) const {
    return {direction(inner.x), direction(inner.y), direction(inner.z), point(inner.shift)};
  }
  [[nodiscard]] bool mirrors() const { return dot(x, cross(y, z)) < 0; }
  [[nodiscard]] bool is_identity() const {
    using Numbers = std::array<double, 12>;
    return std::bit_cast<Numbers>(*this) == std::bit_cast<Numbers>(Transform{});
  }
};

Transform from_parts(std::span<const double> t, std::span<const double> q, std::span<const double> s) {
  const double x = q[0], y = q[1], z = q[2], w = q[3];
  return {{(1 - 2 * (y * y + z * z)) * s[0], 2 * (x * y + z * w) * s[0], 2 * (x * z - y * w) * s[0]},
          {2 * (x * y - z * w) * s[1], (1 - 2 * (x * x + z * z)) * s[1], 2 * (y * z + x * w) * s[1]},
          {2 * (x * z + y * w) * s[2], 2 * (y * z - x * w) * s[2], (1 - 2 * (x * x + y * y)) * s[2]},
          {t[0], t[1], t[2]}};
}

std::vector<double> numbers(const json& node, const char* name, const std::vector<double>& otherwise) {
  std::vector<double> values = node.value(name, otherwise);
  if (values.size() != otherwise.size())
    fail("a node's {} has {} numbers, not {}", name, values.size(), otherwise.size());
  return values;
}

Transform local_transform(const json& node) {
  if (node.contains("matrix")) {
    const std::vector<double> m = numbers(node, "matrix", std::vector<double>(16));
    return {{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}, {m[12], m[13], m[14]}};
  }
  return from_parts(numbers(node, "translation", {0, 0, 0}), numbers(node, "rotation", {0, 0, 0, 1}),
                    numbers(node, "scale", {1, 1, 1}));
}

/// The name that the other formats' readers give the same thing.
std::string column_name(const std::string& attribute, std::size_t k) {
  if (attribute == "NORMAL" && k < 3) return std::array{"nx", "ny", "nz"}[k];
  if (attribute == "TEXCOORD_0" && k < 2) return std::array{"u", "v"}[k];
  if (attribute == "COLOR_0" && k < 4) return std::array{"red", "green", "blue", "alpha"}[k];
  return fmt::format("{}[{}]", attribute, k);
}

class SceneReader {
 public:
  explicit SceneReader(const Source& source) : file_(source), details_(source.details()) {}

  Model read() {
    model_.triangles_only = true;
    if (details_) add_position_columns(model_, Precision::float32);
    for (const Placement& placement : find_placements()) {
      std::map<std::string, Range> added;  // Primitives often share their vertices.
      const json& primitives = file_.entry("meshes", placement.mesh).at("primitives");
      for (std::size_t i = 0; i < primitives.size(); ++i) {
        at_place(fmt::format("mesh {}, primitive {}", placement.mesh, i),
                 [&] { add_primitive(primitives.at(i), placement.transform, added); });
      }
    }
    if (details_) {
      model_.vertex_data.finish(vertex_count_);
      model_.face_data.finish(model_.faces.size());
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
  };
  struct Range {
    std::size_t first, count;
  };

  /// Walks the scene without recursion, and counts its size before any of it is built.
  std::vector<Placement> find_placements() {
    const json& root = file_.root();
    if (optional_member(root, "scenes").empty()) fail("it has no scene, so no faces are placed");
    std::vector<std::pair<const json*, Transform>> waiting;
    const auto push = [&](const json& nodes, const Transform& parent) {
      for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) waiting.emplace_back(&*node, parent);
    };
    push(optional_member(file_.entry("scenes", root.value("scene", json(0))), "nodes"), {});

    std::vector<Placement> placements;
    std::set<const json*> visited;
    while (!waiting.empty()) {
      const auto [index, parent] = waiting.back();
      waiting.pop_back();
      const json& node = file_.entry("nodes", *index);
      if (!visited.insert(&node).second) fail("node {} has two parents or is its own ancestor", index->dump());
      const Transform transform = parent.after(local_transform(node));
      if (node.contains("mesh")) place_mesh(node, transform, placements);
      push(optional_member(node, "children"), transform);
    }
    return placements;
  }

  void place_mesh(const json& node, const Transform& transform, std::vector<Placement>& placements) {
    const json& mesh = file_.entry("meshes", node["mesh"]);
    const auto number = node["mesh"].get<std::size_t>();
    placed_meshes_.insert(number);
    if (node.contains("skin")) warnings_.insert("skins are not applied: the mesh is read in its bind pose");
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
      if (counted_vertices.insert(attributes.dump()).second)
        check_limit(planned_vertices_ += vertices * copies.size(), "vertices");
      check_limit(planned_faces_ += faces * copies.size(), "faces");
    }
    for (const Transform& copy : copies) placements.push_back({number, transform.after(copy)});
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
    std::vector<Transform> copies;
    for (std::size_t i = 0; i < count; ++i)
      copies.push_back(from_parts({&t[3 * i], 3}, {&q[4 * i], 4}, {&s[3 * i], 3}));
    return copies;
  }

  void add_primitive(const json& primitive, const Transform& transform, std::map<std::string, Range>& added) {
    const json& attributes = primitive.at("attributes");
    const int mode = primitive.value("mode", kTriangles);
    if (mode < 0 || mode > kFan) fail("{} is not a primitive mode", mode);
    if (!attributes.contains("POSITION")) fail("it has no POSITION, so its coordinates are missing");
    const auto [range, is_new] = added.try_emplace(attributes.dump());
    if (is_new) range->second = add_vertices(primitive, transform);
    if (mode < kTriangles) return;

    const std::size_t first_face = model_.faces.size();
    add_triangles(read_corners(primitive, range->second), mode, transform.mirrors());
    if (details_ && primitive.contains("material")) {
      const double label = gltf_material_label(file_, primitive["material"]);
      for (std::size_t face = first_face; face < model_.faces.size(); ++face) {
        model_.face_data.set("material", Precision::label, face, label);
      }
    }
  }

  Range add_vertices(const json& primitive, const Transform& transform) {
    const json& attributes = primitive["attributes"];
    const json& description = file_.entry("accessors", attributes["POSITION"]);
    if (!description.contains("bufferView") && !description.contains("sparse")) {
      const bool draco = optional_member(primitive, "extensions").contains("KHR_draco_mesh_compression");
      fail("{}",
           draco ? "it uses Draco compression, which is not read; export it without" : "its positions have no data");
    }
    const Accessor positions = file_.accessor(attributes["POSITION"]);
    if (positions.width != 3) fail("its positions have {} coordinates, not 3", positions.width);
    const bool moves = !transform.is_identity();
    for (std::size_t i = 0; i < positions.rows; ++i) {
      Vector p{positions.values[3 * i], positions.values[3 * i + 1], positions.values[3 * i + 2]};
      if (moves) p = transform.point(p);
      for (std::size_t axis = 0; const double x : {p.x, p.y, p.z}) {
        const float rounded = model_.rounding.round(x);
        if (details_) {
          model_.vertex_data.columns[axis++].values.push_back(rounded);
        } else {
          if (!std::isfinite(rounded)) fail("a coordinate of vertex {} {}", i, coordinate_fault(x));
          model_.positions.push_back(rounded);
        }
      }
    }
    for (const auto& [name, index] : attributes.items()) {
      if (details_ && name != "POSITION") add_attribute(name, file_.accessor(index), positions.rows, transform);
    }
    return {std::exchange(vertex_count_, vertex_count_ + positions.rows), positions.rows};
  }

  void add_attribute(const std::string& name, Accessor attribute, std::size_t rows, const Transform& transform) {
    if (attribute.rows != rows) fail("{} has {} rows, and POSITION has {}", excerpt(name), attribute.rows, rows);
    for (std::size_t i = 0; name == "NORMAL" && attribute.width == 3 && !transform.is_identity() && i < rows; ++i) {
      double* n = &attribute.values[3 * i];
      const auto turned = kernels::convert<float>(transform.normal({n[0], n[1], n[2]}));
      std::ranges::copy(std::array{turned.x, turned.y, turned.z}, n);
    }
    for (std::size_t k = 0; k < attribute.width; ++k) {
      std::vector<double>& values = model_.vertex_data.column(column_name(name, k), attribute.precision).values;
      values.resize(vertex_count_, kAbsent);
      for (std::size_t i = 0; i < rows; ++i) values.push_back(attribute.values[i * attribute.width + k]);
    }
  }

  std::vector<std::int32_t> read_corners(const json& primitive, Range vertices) {
    std::vector<std::int32_t> corners;
    if (!primitive.contains("indices")) {
      for (std::size_t i = 0; i < vertices.count; ++i) corners.push_back(static_cast<std::int32_t>(vertices.first + i));
      return corners;
    }
    if (const json& description = file_.entry("accessors", primitive["indices"]);
        !description.contains("bufferView") && !description.contains("sparse")) {
      fail("its indices have no data");
    }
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
      model_.faces.corners.insert(model_.faces.corners.end(), triangle.begin(), triangle.end());
      model_.faces.end_face();
    }
  }

  GltfFile file_;
  bool details_;
  Model model_;
  std::size_t vertex_count_ = 0;
  std::size_t planned_vertices_ = 0;
  std::size_t planned_faces_ = 0;
  std::set<std::size_t> placed_meshes_;
  std::set<std::string> warnings_;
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
