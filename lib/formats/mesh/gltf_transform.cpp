#include "formats/mesh/gltf_transform.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;

std::vector<double> numbers(const json& node, const char* name, const std::vector<double>& otherwise) {
  std::vector<double> values = node.value(name, otherwise);
  if (values.size() != otherwise.size())
    fail("a node's {} has {} numbers, not {}", name, values.size(), otherwise.size());
  return values;
}

/// From sixteen numbers, column by column.
Transform from_matrix(const double* m) {
  return {{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}, {m[12], m[13], m[14]}};
}

void add_weighted(Transform& sum, const Transform& term, double weight) {
  for (const auto part : {&Transform::x, &Transform::y, &Transform::z, &Transform::shift})
    sum.*part = sum.*part + times(term.*part, weight);
}

}  // namespace

Transform from_parts(std::span<const double> t, std::span<const double> q, std::span<const double> s) {
  const double x = q[0], y = q[1], z = q[2], w = q[3];
  return {{(1 - 2 * (y * y + z * z)) * s[0], 2 * (x * y + z * w) * s[0], 2 * (x * z - y * w) * s[0]},
          {2 * (x * y - z * w) * s[1], (1 - 2 * (x * x + z * z)) * s[1], 2 * (y * z + x * w) * s[1]},
          {2 * (x * z + y * w) * s[2], 2 * (y * z - x * w) * s[2], (1 - 2 * (x * x + y * y)) * s[2]},
          {t[0], t[1], t[2]}};
}

Transform local_transform(const json& node) {
  if (node.contains("matrix")) return from_matrix(numbers(node, "matrix", std::vector<double>(16)).data());
  return from_parts(numbers(node, "translation", {0, 0, 0}), numbers(node, "rotation", {0, 0, 0, 1}),
                    numbers(node, "scale", {1, 1, 1}));
}

std::vector<Transform> world_transforms(const GltfFile& file) {
  const json& nodes = optional_member(file.root(), "nodes");
  std::vector<Transform> world(nodes.size());
  std::vector<std::size_t> waiting = file.root_nodes();
  std::vector<bool> reached(nodes.size());
  while (!waiting.empty()) {
    const std::size_t i = waiting.back();
    waiting.pop_back();
    if (reached[i]) fail("node {} has two parents or is its own ancestor", i);
    reached[i] = true;
    world[i] = world[i].after(local_transform(nodes.at(i)));
    for (const json& child : optional_member(nodes.at(i), "children")) world[waiting.emplace_back(child)] = world[i];
  }
  return world;
}

std::vector<Transform> joint_transforms(GltfFile& file, const json& skin, const std::vector<Transform>& world) {
  std::vector<Transform> joints;
  for (const json& joint : skin.at("joints")) {
    static_cast<void>(file.entry("nodes", joint));
    joints.push_back(world[joint.get<std::size_t>()]);
  }
  if (!skin.contains("inverseBindMatrices")) return joints;
  const Accessor matrices = file.accessor(skin["inverseBindMatrices"]);
  if (matrices.width != 16 || matrices.rows < joints.size()) fail("a skin lacks an inverse bind matrix for each joint");
  for (std::size_t i = 0; i < joints.size(); ++i) joints[i] = joints[i].after(from_matrix(&matrices.values[16 * i]));
  return joints;
}

std::vector<Transform> skin_transforms(GltfFile& file, const json& attributes, const std::vector<Transform>& joints,
                                       std::size_t vertices) {
  std::vector<Transform> blended;
  for (int set = 0; !joints.empty() && attributes.contains(fmt::format("JOINTS_{}", set)); ++set) {
    const Accessor numbers = file.accessor(attributes[fmt::format("JOINTS_{}", set)]);
    const Accessor weights = file.accessor(attributes.at(fmt::format("WEIGHTS_{}", set)));
    if (numbers.values.size() != 4 * vertices || weights.values.size() != 4 * vertices)
      fail("JOINTS_{0} and WEIGHTS_{0} must have four values for each vertex", set);
    blended.resize(vertices, {{}, {}, {}, {}});
    for (std::size_t i = 0; i < weights.values.size(); ++i) {
      const double joint = numbers.values[i];
      if (weights.values[i] == 0) continue;
      if (!(joint >= 0 && joint < static_cast<double>(joints.size())))
        fail("vertex {} uses joint {}, and its skin has {}", i / 4, joint, joints.size());
      add_weighted(blended[i / 4], joints[static_cast<std::size_t>(joint)], weights.values[i]);
    }
  }
  return blended;
}

}  // namespace ordito::formats
