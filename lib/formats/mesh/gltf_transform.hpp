// Where a glTF node puts what it holds.
#pragma once

#include "formats/mesh/gltf_file.hpp"
#include "formats/mesh/transform.hpp"

namespace ordito::formats {

/// From a translation, a quaternion and a scale.
[[nodiscard]] Transform from_parts(std::span<const double> t, std::span<const double> q, std::span<const double> s);
[[nodiscard]] Transform local_transform(const nlohmann::json& node);

/// Every node's transform in the world, by its number.
[[nodiscard]] std::vector<Transform> world_transforms(const GltfFile& file);

/// For each joint of a skin, what takes a vertex from its bind pose to the world.
[[nodiscard]] std::vector<Transform> joint_transforms(GltfFile& file, const nlohmann::json& skin,
                                                      const std::vector<Transform>& world);

/// For each vertex of a primitive, its joints' transforms blended by its weights. Empty if it has no joints.
[[nodiscard]] std::vector<Transform> skin_transforms(GltfFile& file, const nlohmann::json& attributes,
                                                     const std::vector<Transform>& joints, std::size_t vertices);

}  // namespace ordito::formats
