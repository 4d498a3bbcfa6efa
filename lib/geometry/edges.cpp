#include "geometry/edges.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <numeric>

#include "geometry/weld.hpp"

namespace ordito {

template <class T>
std::vector<std::int32_t> firsts_at_positions(std::span<const T> vertices) {
  Welder<T> welder(vertices.size() / 3);
  std::vector<std::int32_t> by_position;
  std::vector<std::int32_t> by_vertex(vertices.size() / 3);
  const auto at = [&](std::size_t i) { return std::array{vertices[3 * i], vertices[3 * i + 1], vertices[3 * i + 2]}; };
  for (std::size_t i = 0; i < by_vertex.size(); ++i) {
    constexpr std::size_t kAhead = 16;
    if (i + kAhead < by_vertex.size()) welder.prefetch(at(i + kAhead));
    const std::size_t position = welder.add(at(i));
    if (position == by_position.size()) by_position.push_back(static_cast<std::int32_t>(i));
    by_vertex[i] = by_position[position];
  }
  return by_vertex;
}

template std::vector<std::int32_t> firsts_at_positions(std::span<const float>);
template std::vector<std::int32_t> firsts_at_positions(std::span<const double>);

std::vector<std::int32_t> renumbered(std::span<const std::int32_t> corners, std::span<const std::int32_t> numbers) {
  std::vector<std::int32_t> result(corners.size());
  std::ranges::transform(corners, result.begin(), [&](std::size_t vertex) { return numbers[vertex]; });
  return result;
}

Edges::Edges(std::span<const std::int32_t> faces, std::size_t vertex_count) : ends_(vertex_count) {
  const auto for_sides = [&](const auto& use) {
    for (std::size_t face = 0; face < faces.size() / 3; ++face) {
      const std::int32_t* corners = &faces[3 * face];
      if (repeats_a_corner(corners)) continue;
      for (std::size_t k = 0; k < 3; ++k) {
        const std::uint64_t from = corners[k];
        const std::uint64_t to = corners[k == 2 ? 0 : k + 1];
        use(std::min(from, to), Use{std::max(from, to) << 32 | face << 1 | (from > to ? 1 : 0)});
      }
    }
  };
  std::size_t count = 0;
  for_sides([&](std::size_t low, Use /*use*/) { ++ends_[low], ++count; });
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), std::size_t{0});
  uses_.resize(count);
  for_sides([&](std::size_t low, Use use) { uses_[ends_[low]++] = use; });
  tbb::parallel_for(std::size_t{0}, vertex_count, [&](std::size_t low) {
    std::sort(uses_.data() + (low == 0 ? 0 : ends_[low - 1]), uses_.data() + ends_[low],
              [](Use a, Use b) { return a.bits < b.bits; });
  });
}

}  // namespace ordito
