#include "geometry/topology.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <utility>

#include "geometry/weld.hpp"

namespace ordito {
namespace {

using kernels::u32;

/// An edge, and how many more faces run from `low` to `high` than back.
struct Surplus {
  u32 low, high;
  std::int32_t count;
};

/// Calls `use(low, high, backwards)` for each side of each face whose lower vertex is in [first, first + count).
template <class Use>
void for_sides(const TriangleMesh& mesh, u32 first, u32 count, const Use& use) {
  const auto side = [&](u32 from, u32 to) {
    const u32 low = std::min(from, to);
    if (low - first < count && from != to) use(low - first, std::max(from, to), from > to);
  };
  for (std::size_t i = 0; i < mesh.faces.size(); i += 3) {
    const auto a = static_cast<u32>(mesh.faces[i]);
    const auto b = static_cast<u32>(mesh.faces[i + 1]);
    const auto c = static_cast<u32>(mesh.faces[i + 2]);
    side(a, b);
    side(b, c);
    side(c, a);
  }
}

/// A hash of each side, negated if the side runs backwards, is added to its lower vertex. What does not cancel marks
/// the few vertices that are worth sorting sides for. A fault cancels by chance once in 2^64.
std::vector<Surplus> unbalanced_sides(const TriangleMesh& mesh, u32 first, u32 count) {
  std::vector<std::uint64_t> balance(count);
  for_sides(mesh, first, count, [&](u32 low, u32 high, bool backwards) {
    const std::uint64_t hash = kernels::mix(high);
    balance[low] += backwards ? -hash : hash;
  });
  std::vector<Surplus> sides;
  if (std::all_of(balance.begin(), balance.end(), [](std::uint64_t x) { return x == 0; })) return sides;
  for_sides(mesh, first, count, [&](u32 low, u32 high, bool backwards) {
    if (balance[low] != 0) sides.push_back({first + low, high, backwards ? -1 : 1});
  });
  return sides;
}

/// Adds up the entries of each edge, and keeps those that do not cancel.
void cancel(std::vector<Surplus>& sides) {
  const auto key = [](const Surplus& side) { return std::uint64_t{side.low} << 32 | side.high; };
  std::sort(sides.begin(), sides.end(), [&](const Surplus& a, const Surplus& b) { return key(a) < key(b); });
  for (std::size_t i = 1; i < sides.size(); ++i) {
    if (key(sides[i - 1]) == key(sides[i])) sides[i].count += std::exchange(sides[i - 1].count, 0);
  }
  std::erase_if(sides, [](const Surplus& side) { return side.count == 0; });
}

}  // namespace

EdgeFaults find_edge_faults(const TriangleMesh& mesh) {
  // Each thread reads all the faces and owns a range of vertices, which pays only for a few threads and a large mesh.
  const std::size_t threads =
      std::min(static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()), std::size_t{4});
  std::vector<std::vector<Surplus>> parts(mesh.face_count() > 4'000'000 ? threads : 1);
  const auto share = static_cast<u32>(kernels::divide_up(mesh.vertex_count(), parts.size()));
  tbb::parallel_for(std::size_t{0}, parts.size(), [&](std::size_t i) {
    parts[i] = unbalanced_sides(mesh, static_cast<u32>(i) * share, share);
    cancel(parts[i]);
  });

  Welder<float> welder;
  const auto welded = [&](std::size_t i) {
    return static_cast<u32>(welder.add({mesh.vertices[3 * i], mesh.vertices[3 * i + 1], mesh.vertices[3 * i + 2]}));
  };
  std::vector<Surplus> sides;
  for (const std::vector<Surplus>& part : parts) {
    for (const Surplus& side : part) {
      const u32 from = welded(side.low);
      const u32 to = welded(side.high);
      if (from != to) sides.push_back({std::min(from, to), std::max(from, to), from < to ? side.count : -side.count});
    }
  }
  cancel(sides);

  EdgeFaults faults;
  for (const Surplus& side : sides) ++(side.count % 2 != 0 ? faults.open : faults.inconsistent);
  return faults;
}

}  // namespace ordito
