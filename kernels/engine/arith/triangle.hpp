// A mesh as the kernels see it, and the quantities of one face.
#pragma once

#include "arith/host_device.hpp"

namespace ordito::kernels {

template <class T>
struct Vec3 {
  T x, y, z;
};

template <class T>
ORDITO_HD Vec3<T> operator-(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

template <class T>
ORDITO_HD Vec3<T> cross(const Vec3<T>& e, const Vec3<T>& f) {
  return {e.y * f.z - e.z * f.y, e.z * f.x - e.x * f.z, e.x * f.y - e.y * f.x};
}

template <class T>
ORDITO_HD T dot(const Vec3<T>& a, const Vec3<T>& b) {
  return (a.x * b.x + a.y * b.y) + a.z * b.z;
}

ORDITO_HD float length(const Vec3<float>& v) { return sqrtf(dot(v, v)); }
ORDITO_HD double length(const Vec3<double>& v) { return sqrt(dot(v, v)); }

template <class To, class From>
ORDITO_HD Vec3<To> convert(const Vec3<From>& v) {
  return {static_cast<To>(v.x), static_cast<To>(v.y), static_cast<To>(v.z)};
}

ORDITO_HD Vec3<float> load_row(const float* rows, std::size_t i) {
  return {rows[3 * i], rows[3 * i + 1], rows[3 * i + 2]};
}

ORDITO_HD void store_row(float* rows, std::size_t i, const Vec3<float>& v) {
  rows[3 * i] = v.x;
  rows[3 * i + 1] = v.y;
  rows[3 * i + 2] = v.z;
}

struct Triangle {
  u32 corner[3];
  Vec3<float> a, b, c;

  /// The normal whose length is twice the area, computed in T.
  template <class T>
  [[nodiscard]] ORDITO_HD Vec3<T> normal() const {
    return cross(convert<T>(b) - convert<T>(a), convert<T>(c) - convert<T>(a));
  }

  /// Twice the area, computed in T.
  template <class T>
  [[nodiscard]] ORDITO_HD T weight() const {
    return length(normal<T>());
  }
};

using Corners = Vec3<u32>;

struct MeshView {
  const float* vertices = nullptr;
  const i32* faces = nullptr;
  std::size_t vertex_count = 0;
  std::size_t face_count = 0;

  [[nodiscard]] ORDITO_HD Corners corners(std::size_t face) const {
    return {static_cast<u32>(faces[3 * face]), static_cast<u32>(faces[3 * face + 1]),
            static_cast<u32>(faces[3 * face + 2])};
  }

  [[nodiscard]] ORDITO_HD Triangle triangle(const Corners& at) const {
    return {{at.x, at.y, at.z}, load_row(vertices, at.x), load_row(vertices, at.y), load_row(vertices, at.z)};
  }

  [[nodiscard]] ORDITO_HD Triangle triangle(std::size_t face) const { return triangle(corners(face)); }
};

}  // namespace ordito::kernels
