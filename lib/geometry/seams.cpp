#include "geometry/seams.hpp"

#include <algorithm>
#include <cmath>

#include "geometry/sets.hpp"
#include "geometry/weld.hpp"

namespace ordito {

std::vector<Link> find_seams(std::span<const Point> points, std::span<const Link> boundary, double gap) {
  if (boundary.empty() || gap == 0) return {};
  std::vector<bool> is_open(points.size());
  for (const auto& [from, to] : boundary) is_open[from] = is_open[to] = true;
  Sets welds(points.size());
  // Each axis parts two near points in at most one of four grids.
  for (const double shift : {0.0, 0.25, 0.5, 0.75}) {
    const auto cell_of = [&](double x) { return std::floor(x / (4 * gap) + shift); };
    Welder<double> cells(boundary.size());
    std::vector<std::uint32_t> firsts;
    for (std::uint32_t vertex = 0; vertex < points.size(); ++vertex) {
      if (!is_open[vertex]) continue;
      const std::size_t cell =
          cells.add({cell_of(points[vertex].x), cell_of(points[vertex].y), cell_of(points[vertex].z)});
      cell == firsts.size() ? firsts.push_back(vertex) : welds.join(firsts[cell], vertex);
    }
  }
  using Ends = std::pair<std::uint32_t, std::uint32_t>;
  const auto ends_of = [&](const Link& side) -> Ends {
    return std::minmax({welds.root(side[0]), welds.root(side[1])});
  };
  std::vector<Ends> all(boundary.size());
  std::ranges::transform(boundary, all.begin(), ends_of);
  std::ranges::sort(all);
  std::vector<Link> seams;
  for (const Link& side : boundary) {
    const Ends ends = ends_of(side);
    if (ends.first == ends.second || std::ranges::equal_range(all, ends).size() > 1) seams.push_back(side);
  }
  return seams;
}

}  // namespace ordito
