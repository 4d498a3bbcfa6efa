// Where a glTF node puts what it holds.
#pragma once

#include "formats/gltf_file.hpp"

namespace ordito::formats {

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
