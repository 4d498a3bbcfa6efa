// What a face adds to its vertices, forward and backward. Each term is computed in float64, and rounded to T.
#pragma once

#include "mesh/normals.hpp"
#include "task.hpp"

namespace ordito::kernels {

template <class T>
struct ThirdOfArea {
  MeshOf<T> mesh;

  ORDITO_HD T operator()(std::size_t face) const {
    return static_cast<T>(mesh.triangle(face).template weight<double>() / 6);
  }
};

template <class T>
struct FaceNormal {
  MeshOf<T> mesh;

  ORDITO_HD Vec3<T> operator()(std::size_t face) const {
    return convert<T>(mesh.triangle(face).template normal<double>());
  }
};

/// Replaces each vertex's sum of normals with the gradient by that sum.
template <class T>
struct BeforeNormalising {
  T* sums;
  const T* upstream;

  ORDITO_HD void operator()(std::size_t vertex) const {
    const auto sum = convert<double>(load_row(sums, vertex));
    const auto g = convert<double>(load_row(upstream, vertex));
    const double size = length(sum);
    const double inverse = size == 0 ? 0 : 1 / size;
    const Vec3<double> unit = times(sum, inverse);
    store_row(sums, vertex, size == 0 ? Vec3<T>{} : convert<T>(times(g - times(unit, dot(unit, g)), inverse)));
  }
};

template <class T>
struct VolumeGradients {
  MeshOf<T> mesh;
  const T* upstream;

  ORDITO_HD Vec3<Vec3<double>> operator()(std::size_t face) const {
    const TriangleOf<T> t = mesh.triangle(face);
    const auto a = convert<double>(t.a);
    const auto b = convert<double>(t.b);
    const auto c = convert<double>(t.c);
    const double g = static_cast<double>(upstream[0]) / 6;
    return {times(cross(b, c - b), g), times(cross(c, a - c), g), times(cross(a, b - a), g)};
  }
};

template <class T>
struct Narrow {
  const double* from;
  T* to;

  ORDITO_HD void operator()(std::size_t i) const { to[i] = with_one_nan(static_cast<T>(from[i])); }
};

template <class T>
struct CornerGradients {
  using Kind = GatherJob::Kind;

  MeshOf<T> mesh;
  Kind kind;
  const T* upstream;  ///< For the normals, by their sums.

  ORDITO_HD Vec3<Vec3<T>> operator()(std::size_t face) const {
    const TriangleOf<T> t = mesh.triangle(face);
    const auto a = convert<double>(t.a);
    const auto b = convert<double>(t.b);
    const auto c = convert<double>(t.c);
    const Vec3<double> h = by_normal(t);
    return {convert<T>(cross(b - c, h)), convert<T>(cross(c - a, h)), convert<T>(cross(a - b, h))};
  }

 private:
  /// The gradient by the face's normal, whose length is twice its area.
  [[nodiscard]] ORDITO_HD Vec3<double> by_normal(const TriangleOf<T>& t) const {
    const auto of_corners = [&](std::size_t columns, std::size_t column) {
      return (static_cast<double>(upstream[columns * t.corner[0] + column]) +
              upstream[columns * t.corner[1] + column]) +
             upstream[columns * t.corner[2] + column];
    };
    if (kind == Kind::normals_backward) return {of_corners(3, 0), of_corners(3, 1), of_corners(3, 2)};
    const Vec3<double> normal = t.template normal<double>();
    const double size = length(normal);
    const double g = kind == Kind::area_backward ? static_cast<double>(upstream[0]) / 2 : of_corners(1, 0) / 6;
    return size == 0 ? Vec3<double>{} : times(normal, g / size);
  }
};

}  // namespace ordito::kernels
