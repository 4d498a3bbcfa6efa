// A mesh as the kernels see it, and the quantities of one face.
#pragma once

#include "ordito/exact/detail/host_device.hpp"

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
ORDITO_HD Vec3<T> operator+(const Vec3<T>& a, const Vec3<T>& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}

ORDITO_HD Vec3<double> times(const Vec3<double>& v, double factor) {
  return {v.x * factor, v.y * factor, v.z * factor};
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

template <class T>
ORDITO_HD Vec3<T> load_row(const T* rows, std::size_t i) {
  return {rows[3 * i], rows[3 * i + 1], rows[3 * i + 2]};
}

template <class T>
ORDITO_HD void store_row(T* rows, std::size_t i, const Vec3<T>& v) {
  rows[3 * i] = v.x;
  rows[3 * i + 1] = v.y;
  rows[3 * i + 2] = v.z;
}

template <class Element>
struct TriangleOf {
  u32 corner[3];
  Vec3<Element> a, b, c;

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

template <class Element>
struct MeshOf {
  const Element* vertices = nullptr;
  const i32* faces = nullptr;
  std::size_t vertex_count = 0;
  std::size_t face_count = 0;
  /// If given, a GPU sets it when it meets a bad index, and reads the last vertex instead. So no pass checks the faces.
  i32* fault = nullptr;

  [[nodiscard]] ORDITO_HD Corners corners(std::size_t face) const {
    const i32* at = faces + 3 * face;
    return convert<u32>(Vec3<i32>{read_only(at), read_only(at + 1), read_only(at + 2)});
  }

  [[nodiscard]] ORDITO_HD TriangleOf<Element> triangle(Corners at) const {
#ifdef __CUDA_ARCH__
    const auto last = static_cast<u32>(vertex_count - 1);
    if (max(max(at.x, at.y), at.z) > last && fault != nullptr) *fault = 1;
    at = {min(at.x, last), min(at.y, last), min(at.z, last)};
#endif
    return {{at.x, at.y, at.z}, vertex(at.x), vertex(at.y), vertex(at.z)};
  }

  [[nodiscard]] ORDITO_HD TriangleOf<Element> triangle(std::size_t face) const { return triangle(corners(face)); }

 private:
  [[nodiscard]] ORDITO_HD Vec3<Element> vertex(std::size_t i) const {
    return {read_only(vertices + 3 * i), read_only(vertices + 3 * i + 1), read_only(vertices + 3 * i + 2)};
  }
};

using Triangle = TriangleOf<float>;
using MeshView = MeshOf<float>;

}  // namespace ordito::kernels
