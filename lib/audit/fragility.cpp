#include "audit/fragility.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>

#include "arith/triangle.hpp"

namespace ordito::audit {
namespace {

using Point = kernels::Vec3<double>;

/// In halves, as NumPy and a GPU do, so that what is lost is lost to cancellation and not to the length of the sum.
template <class Term>
auto sum_in_halves(std::size_t first, std::size_t count, const Term& term) -> decltype(term(0)) {
  if (count > 8)
    return sum_in_halves(first, count / 2, term) + sum_in_halves(first + count / 2, count - count / 2, term);
  decltype(term(0)) sum = 0;
  for (std::size_t i = first; i < first + count; ++i) sum += term(i);
  return sum;
}

template <class T>
class Trial {
 public:
  Trial(std::span<const T> vertices, std::span<const std::int32_t> faces) : vertices_(vertices), faces_(faces) {}

  [[nodiscard]] std::optional<Fragility::Volume> try_volume() const {
    Point low = corner<double>(0, {});
    Point high = low;
    for (std::size_t i = 0; i < faces_.size(); ++i) {
      const Point p = corner<double>(i, {});
      low = {std::min(low.x, p.x), std::min(low.y, p.y), std::min(low.z, p.z)};
      high = {std::max(high.x, p.x), std::max(high.y, p.y), std::max(high.z, p.z)};
    }
    const Point middle{(low.x + high.x) / 2, (low.y + high.y) / 2, (low.z + high.z) / 2};
    const double size = length(high - low);
    const auto truth = volume<double>(middle);
    if (!(std::abs(truth) > 1e-12 * size * size * size)) return std::nullopt;
    const auto digits = [&](const Point& origin) {
      const double error = std::abs(volume<float>(origin) / truth - 1);
      return error < 1 ? static_cast<int>(std::min<double>(Fragility::kDigits, -std::log10(error))) : 0;
    };
    return Fragility::Volume{digits({}), digits(middle), static_cast<float>(length(middle) / size)};
  }

  void try_sampling(Fragility& found, Marks* marks) const {
    float running = 0;
    double all = 0;
    for (std::size_t i = 0; i < faces_.size(); i += 3) {
      const double area = twice_area<double>(i);
      const float before = std::exchange(running, running + twice_area<float>(i));
      all += area;
      if (area == 0 || running > before) continue;
      ++found.starved_faces;
      found.starved_area += area;
      if (marks != nullptr) marks->face("starved faces", &faces_[i]);
    }
    if (found.starved_faces > 0) found.starved_area = static_cast<float>(found.starved_area / all);
  }

 private:
  template <class Real>
  [[nodiscard]] kernels::Vec3<Real> corner(std::size_t i, const Point& origin) const {
    return kernels::convert<Real>(kernels::convert<double>(kernels::load_row(vertices_.data(), faces_[i])) - origin);
  }

  template <class Real>
  [[nodiscard]] Real volume(const Point& origin) const {
    return sum_in_halves(0, faces_.size() / 3, [&](std::size_t face) {
      return dot(corner<Real>(3 * face, origin),
                 cross(corner<Real>(3 * face + 1, origin), corner<Real>(3 * face + 2, origin)));
    });
  }

  template <class Real>
  [[nodiscard]] Real twice_area(std::size_t i) const {
    const kernels::Vec3<Real> first = corner<Real>(i, {});
    return length(cross(corner<Real>(i + 1, {}) - first, corner<Real>(i + 2, {}) - first));
  }

  std::span<const T> vertices_;
  std::span<const std::int32_t> faces_;
};

}  // namespace

template <class T>
Fragility fragility_of(std::span<const T> vertices, std::span<const std::int32_t> faces, bool encloses_volume,
                       Marks* marks) {
  const Trial<T> trial(vertices, faces);
  Fragility found;
  tbb::parallel_invoke([&] { found.volume = encloses_volume && !faces.empty() ? trial.try_volume() : std::nullopt; },
                       [&] { trial.try_sampling(found, marks); });
  return found;
}

template Fragility fragility_of(std::span<const float>, std::span<const std::int32_t>, bool, Marks*);
template Fragility fragility_of(std::span<const double>, std::span<const std::int32_t>, bool, Marks*);

}  // namespace ordito::audit
