#include "reference.hpp"

#include <mpfr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>

namespace reference {
namespace {

/// More than the 870 bits that a sum of products of three floats can span, or the 6,330 of doubles.
template <class T>
constexpr mpfr_prec_t kExact = sizeof(T) == 4 ? 1024 : 6400;

using Triple = std::array<double, 3>;

template <class T>
T rounded(mpfr_srcptr x) {
  if (mpfr_nan_p(x) != 0) return std::numeric_limits<T>::quiet_NaN();
  if (mpfr_zero_p(x) != 0) return 0;
  return static_cast<T>(sizeof(T) == 4 ? mpfr_get_flt(x, MPFR_RNDN) : mpfr_get_d(x, MPFR_RNDN));
}

template <class T>
T coordinate(const MeshOf<T>& mesh, std::size_t face, std::size_t corner, std::size_t axis) {
  return mesh.vertices[3 * static_cast<std::size_t>(mesh.faces[3 * face + corner]) + axis % 3];
}

template <class T>
Triple normal(const MeshOf<T>& mesh, std::size_t face) {
  const auto edge = [&](std::size_t corner, std::size_t axis) {
    return double{coordinate(mesh, face, corner, axis)} - coordinate(mesh, face, 0, axis);
  };
  Triple n{};
  for (std::size_t k = 0; k < 3; ++k) n[k] = edge(1, k + 1) * edge(2, k + 2) - edge(1, k + 2) * edge(2, k + 1);
  return n;
}

double length(const Triple& n) { return std::sqrt((n[0] * n[0] + n[1] * n[1]) + n[2] * n[2]); }

std::array<std::uint32_t, 4> philox(std::uint64_t counter, std::uint64_t seed) {
  std::array<std::uint32_t, 4> c{static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32), 0, 0};
  for (std::uint64_t round = 0; round < 10; ++round) {
    const std::uint64_t p = 0xD2511F53ULL * c[0];
    const std::uint64_t q = 0xCD9E8D57ULL * c[2];
    c = {static_cast<std::uint32_t>((q >> 32) ^ c[1] ^ (seed + round * 0x9E3779B9)), static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>((p >> 32) ^ c[3] ^ ((seed >> 32) + round * 0xBB67AE85)),
         static_cast<std::uint32_t>(p)};
  }
  return c;
}

template <class T>
struct Draw {
  std::size_t face;
  std::array<T, 3> weights;
  std::array<T, 3> position;
};

template <class T>
std::vector<Draw<T>> draws(const MeshOf<T>& mesh, std::size_t count, std::uint64_t seed) {
  std::vector<double> weights(mesh.faces.size() / 3);
  for (std::size_t face = 0; face < weights.size(); ++face) weights[face] = length(normal(mesh, face));
  int exponent = 0;
  std::frexp(*std::max_element(weights.begin(), weights.end()), &exponent);
  std::vector<std::uint64_t> sums;
  sums.reserve(weights.size());
  for (const double weight : weights) {
    const double share = std::ldexp(weight, 63 - static_cast<int>(std::bit_width(weights.size())) - exponent);
    sums.push_back((sums.empty() ? 0 : sums.back()) + static_cast<std::uint64_t>(share));
  }
  std::vector<Draw<T>> all(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto r = philox(i, seed);
    const auto target = static_cast<std::uint64_t>((__uint128_t{r[0]} << 32 | r[1]) * sums.back() >> 64);
    const auto face = static_cast<std::size_t>(std::upper_bound(sums.begin(), sums.end(), target) - sums.begin());
    const double raw_u = std::ldexp(r[2] >> 8, -24);
    const double raw_v = std::ldexp(r[3] >> 8, -24);
    const auto u = static_cast<T>(raw_u + raw_v > 1 ? 1 - raw_u : raw_u);
    const auto v = static_cast<T>(raw_u + raw_v > 1 ? 1 - raw_v : raw_v);
    all[i] = {face, {1 - u - v, u, v}, {}};
    for (std::size_t k = 0; k < 3; ++k) {
      const T a = coordinate(mesh, face, 0, k);
      all[i].position[k] = (a + u * (coordinate(mesh, face, 1, k) - a)) + v * (coordinate(mesh, face, 2, k) - a);
    }
  }
  return all;
}

/// Sums `value(item, corner, axis)` onto the corners of each item's face.
template <class T, class FaceOf, class Value>
std::vector<T> onto_corners(const MeshOf<T>& mesh, std::size_t items, std::size_t width, FaceOf face_of, Value value) {
  std::vector<T> values;
  std::vector<std::int32_t> index;
  for (std::size_t i = 0; i < items * 3 * width; ++i) {
    const std::size_t item = i / width / 3, corner = i / width % 3, axis = i % width;
    values.push_back(value(item, corner, axis));
    index.push_back(static_cast<std::int32_t>(width * mesh.faces[3 * face_of(item) + corner] + axis));
  }
  return scatter<T>(values, index, mesh.vertices.size() / 3 * width);
}

}  // namespace

template <class T>
T sum(Values<T> values) {
  MPFR_DECL_INIT(total, kExact<T>);
  mpfr_set_zero(total, 1);
  for (const T x : values) mpfr_add_d(total, total, x, MPFR_RNDN);
  return rounded<T>(total);
}

template <class T>
std::vector<T> scatter(Values<T> values, std::span<const std::int32_t> index, std::size_t groups) {
  std::vector<std::vector<T>> members(groups);
  for (std::size_t i = 0; i < values.size(); ++i) members[static_cast<std::size_t>(index[i])].push_back(values[i]);
  std::vector<T> sums(groups);
  std::transform(members.begin(), members.end(), sums.begin(), sum<T>);
  return sums;
}

template <class T>
T volume(const MeshOf<T>& mesh) {
  MPFR_DECL_INIT(total, kExact<T>);
  MPFR_DECL_INIT(product, kExact<T>);
  mpfr_set_zero(total, 1);
  for (std::size_t face = 0; face < mesh.faces.size() / 3; ++face) {
    for (std::size_t term = 0; term < 6; ++term) {
      const std::size_t step = term < 3 ? 1 : 2;
      mpfr_set_si(product, step == 1 ? 1 : -1, MPFR_RNDN);
      for (std::size_t k = 0; k < 3; ++k)
        mpfr_mul_d(product, product, coordinate(mesh, face, k, term + k * step), MPFR_RNDN);
      mpfr_add(total, total, product, MPFR_RNDN);
    }
  }
  mpfr_div_ui(total, total, 6, MPFR_RNDN);
  return rounded<T>(total);
}

template <class T>
T area(const MeshOf<T>& mesh) {
  std::vector<T> areas(mesh.faces.size() / 3);
  for (std::size_t face = 0; face < areas.size(); ++face) areas[face] = static_cast<T>(length(normal(mesh, face)) / 2);
  return sum<T>(areas);
}

template <class T>
std::vector<T> vertex_areas(const MeshOf<T>& mesh) {
  return onto_corners(mesh, mesh.faces.size() / 3, 1, std::identity{}, [&](std::size_t face, std::size_t, std::size_t) {
    return static_cast<T>(length(normal(mesh, face)) / 6);
  });
}

template <class T>
std::vector<T> normals(const MeshOf<T>& mesh) {
  std::vector<T> sums = onto_corners(
      mesh, mesh.faces.size() / 3, 3, std::identity{},
      [&](std::size_t face, std::size_t, std::size_t axis) { return static_cast<T>(normal(mesh, face)[axis]); });
  for (std::size_t i = 0; i < sums.size(); i += 3) {
    const double size = length({sums[i], sums[i + 1], sums[i + 2]});
    for (std::size_t k = i; size != 0 && k < i + 3; ++k) {
      sums[k] = std::isnan(sums[k] / size) ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(sums[k] / size);
    }
  }
  return sums;
}

template <class T>
std::vector<T> sample(const MeshOf<T>& mesh, std::size_t count, std::uint64_t seed) {
  std::vector<T> points;
  for (const Draw<T>& draw : draws(mesh, count, seed))
    points.insert(points.end(), draw.position.begin(), draw.position.end());
  return points;
}

template <class T>
std::vector<std::int32_t> sample_faces(const MeshOf<T>& mesh, std::size_t count, std::uint64_t seed) {
  std::vector<std::int32_t> faces;
  for (const Draw<T>& draw : draws(mesh, count, seed)) faces.push_back(static_cast<std::int32_t>(draw.face));
  return faces;
}

template <class T>
std::vector<T> gradient(const MeshOf<T>& mesh, Values<T> upstream, std::uint64_t seed) {
  const std::size_t count = upstream.size() / 3;
  const std::vector<Draw<T>> all = draws(mesh, count, seed);
  return onto_corners(
      mesh, count, 3, [&](std::size_t i) { return all[i].face; },
      [&](std::size_t i, std::size_t corner, std::size_t axis) {
        return all[i].weights[corner] * upstream[3 * i + axis];
      });
}

template float sum<float>(Values<float>);
template std::vector<float> scatter<float>(Values<float>, std::span<const std::int32_t>, std::size_t);
template float volume(const MeshOf<float>&);
template float area(const MeshOf<float>&);
template std::vector<float> vertex_areas(const MeshOf<float>&);
template std::vector<float> normals(const MeshOf<float>&);
template std::vector<float> sample(const MeshOf<float>&, std::size_t, std::uint64_t);
template std::vector<std::int32_t> sample_faces(const MeshOf<float>&, std::size_t, std::uint64_t);
template std::vector<float> gradient(const MeshOf<float>&, Values<float>, std::uint64_t);

template double sum<double>(Values<double>);
template std::vector<double> scatter<double>(Values<double>, std::span<const std::int32_t>, std::size_t);
template double volume(const MeshOf<double>&);
template double area(const MeshOf<double>&);
template std::vector<double> vertex_areas(const MeshOf<double>&);
template std::vector<double> normals(const MeshOf<double>&);
template std::vector<double> sample(const MeshOf<double>&, std::size_t, std::uint64_t);
template std::vector<std::int32_t> sample_faces(const MeshOf<double>&, std::size_t, std::uint64_t);
template std::vector<double> gradient(const MeshOf<double>&, Values<double>, std::uint64_t);

}  // namespace reference
