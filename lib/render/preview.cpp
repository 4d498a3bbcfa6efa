#include "render/preview.hpp"

#include <yaml-cpp/binary.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory_resource>
#include <numeric>
#include <unordered_map>

#include "base/digest.hpp"

namespace ordito::render {
namespace {

constexpr std::size_t kMostVertices = 65'000;
constexpr std::size_t kMostFaces = 120'000;

using Face = std::array<std::uint16_t, 3>;

struct Bounds {
  std::array<double, 3> low{HUGE_VAL, HUGE_VAL, HUGE_VAL};
  double size = 1e-30;

  explicit Bounds(std::span<const float> vertices) {
    for (std::size_t i = 0; i < vertices.size(); ++i) low[i % 3] = std::min<double>(low[i % 3], vertices[i]);
    for (std::size_t i = 0; i < vertices.size(); ++i) size = std::max(size, vertices[i] - low[i % 3]);
  }

  [[nodiscard]] double share(std::span<const float> vertices, std::size_t i) const {
    return (vertices[i] - low[i % 3]) / size;
  }
};

/// Numbers the occupied cells of a grid, and gives each vertex its cell. Empty if there are too many.
std::vector<std::uint16_t> cells_of(const TriangleMesh& mesh, const Bounds& bounds, double resolution) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::uint64_t, std::uint16_t> numbers(2 * kMostVertices, &memory);
  std::vector<std::uint16_t> cells(mesh.vertex_count());
  for (std::size_t v = 0; v < cells.size(); ++v) {
    std::uint64_t cell = 0;
    for (std::size_t k = 0; k < 3; ++k)
      cell = cell << 20 | static_cast<std::uint64_t>(bounds.share(mesh.vertices, 3 * v + k) * resolution);
    cells[v] = numbers.try_emplace(cell, numbers.size()).first->second;
    if (numbers.size() > kMostVertices) return {};
  }
  return cells;
}

/// The faces between three different cells, each once. Stops when there are too many.
std::vector<Face> faces_between(const TriangleMesh& mesh, const std::vector<std::uint16_t>& cells) {
  std::vector<Face> faces;
  for (std::size_t i = 0; i < mesh.faces.size() && faces.size() <= kMostFaces;) {
    for (; i < mesh.faces.size() && faces.size() < 2 * kMostFaces; i += 3) {
      Face face{cells[mesh.faces[i]], cells[mesh.faces[i + 1]], cells[mesh.faces[i + 2]]};
      std::sort(face.begin(), face.end());  // The page lights both sides.
      if (face[0] != face[1] && face[1] != face[2]) faces.push_back(face);
    }
    std::ranges::sort(faces, {},
                      [](Face face) { return std::uint64_t{face[0]} << 32 | std::uint32_t{face[1]} << 16 | face[2]; });
    faces.erase(std::unique(faces.begin(), faces.end()), faces.end());
  }
  return faces;
}

/// 0 for no difference, 1 within the tolerance, 2 beyond it.
std::uint8_t level_of(float heat) { return heat > 1 ? 2 : heat > 0 ? 1 : 0; }

}  // namespace

std::string base64(std::string_view bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Json lines_preview(const TriangleMesh& mesh, std::span<const std::int32_t> ends) {
  constexpr std::size_t kMostLines = 3000;
  const std::size_t all = ends.size() / 2;
  const std::size_t kept = std::min(all, kMostLines);
  std::vector<float> points;
  for (std::size_t i = 0; i < 2 * kept; ++i) {
    const float* xyz = &mesh.vertices[3 * static_cast<std::size_t>(ends[2 * (i / 2 * all / kept) + i % 2])];
    points.insert(points.end(), xyz, xyz + 3);
  }
  return {{"segments", base64(bytes_of(points))}, {"thinned", kept < all}};
}

Json mesh_preview(const TriangleMesh& mesh, std::span<const float> heat) {
  const Bounds bounds(mesh.vertices);
  const bool reduced = mesh.vertex_count() > kMostVertices || mesh.face_count() > kMostFaces;
  std::vector<std::uint16_t> cells(reduced ? 0 : mesh.vertex_count());
  std::iota(cells.begin(), cells.end(), 0);
  std::vector<Face> faces = reduced ? std::vector<Face>{} : faces_between(mesh, cells);
  for (int resolution = 1024; reduced && (cells.empty() || faces.size() > kMostFaces);
       resolution = resolution * 4 / 5) {
    cells = cells_of(mesh, bounds, resolution);
    if (!cells.empty()) faces = faces_between(mesh, cells);
  }

  const std::size_t count = cells.empty() ? 0 : *std::max_element(cells.begin(), cells.end()) + std::size_t{1};
  std::vector<double> sums(3 * count);
  std::vector<double> members(count);
  std::vector<std::uint8_t> levels(heat.empty() ? 0 : count);
  for (std::size_t v = 0; v < cells.size(); ++v) {
    const std::size_t cell = cells[v];
    for (std::size_t k = 0; k < 3; ++k) sums[3 * cell + k] += bounds.share(mesh.vertices, 3 * v + k);
    ++members[cell];
    if (!heat.empty()) levels[cell] = std::max(levels[cell], level_of(heat[v]));
  }
  std::vector<std::uint16_t> positions(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    positions[i] = static_cast<std::uint16_t>(std::lround(65535 * sums[i] / members[i / 3]));

  return {{"low", bounds.low},
          {"size", bounds.size},
          {"positions", base64(bytes_of(positions))},
          {"faces", base64(bytes_of(faces))},
          {"levels", base64(bytes_of(levels))},
          {"reduced", reduced},
          {"vertex_count", mesh.vertex_count()},
          {"face_count", mesh.face_count()}};
}

}  // namespace ordito::render
