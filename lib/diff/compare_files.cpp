#include "diff/compare_files.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include "compare/compare.hpp"
#include "formats/formats.hpp"
#include "formats/gzip.hpp"

namespace ordito::commands {
namespace {

using compare::Comparison;

struct File {
  explicit File(const fs::path& name)
      : path(name),
        stored(at_place(name, [&] { return Bytes(name); })),
        contents(at_place(name, [&] { return io::unpacked(stored); })) {}

  [[nodiscard]] bool is_array() const { return io::is_npy(contents.view()) || io::has_extension(path, ".npy"); }

  [[nodiscard]] std::string side_files() const {
    return at_place(path, [&] { return io::side_files_digest(contents, path); });
  }

  /// None for an array of something other than numbers.
  [[nodiscard]] std::optional<Array> array() const {
    return at_place(path, [&]() -> std::optional<Array> {
      try {
        return io::NpyFile(contents).array();
      } catch (const io::UnsupportedArray&) {
        return std::nullopt;
      }
    });
  }

  /// An array of three columns is a point cloud.
  [[nodiscard]] Model model() const {
    if (!is_array()) return at_place(path, [&] { return io::parse_model(contents, path, io::Reading::details); });
    const std::optional<Array> points = array();
    if (!points || points->shape.size() != 2 || points->shape[1] != 3) {
      fail("{}: only an array of N x 3 points can be compared with a mesh", path.string());
    }
    Model cloud;
    io::add_position_columns(cloud, points->column.precision);
    for (std::size_t i = 0; const double x : points->column.values)
      cloud.vertex_data.columns[i++ % 3].values.push_back(x);
    cloud.vertex_data.rows = points->shape[0];
    return cloud;
  }

  fs::path path;
  Bytes stored;
  Bytes contents;
};

/// In other files, such as Markdown or a program's output, a line that starts so may well be content.
std::string_view comment_start(const fs::path& path) {
  for (const char* extension :
       {".txt", ".csv", ".tsv", ".dat", ".xyz", ".pts", ".pcd", ".mtl", ".yaml", ".yml", ".toml"}) {
    if (io::has_extension(path, extension)) return "# ";
  }
  return io::has_extension(path, ".gcode") ? ";" : "";
}

Comparison compare_contents(const File& a, const File& b, const compare::Tolerance& tolerance, bool want_heat) {
  if (io::has_mesh_extension(a.path) || io::has_mesh_extension(b.path)) {
    Model first;
    Model second;
    tbb::parallel_invoke([&] { first = a.model(); }, [&] { second = b.model(); });
    return compare::compare_models(std::move(first), std::move(second), tolerance, want_heat);
  }
  if (a.is_array() || b.is_array()) {
    std::optional<Array> first = a.array();
    std::optional<Array> second = b.array();
    if (first && second) return compare::compare_arrays(std::move(*first), std::move(*second), tolerance);
  } else if (compare::is_text(a.contents.view()) && compare::is_text(b.contents.view())) {
    return compare::compare_texts(a.contents.view(), b.contents.view(), tolerance, comment_start(a.path));
  }
  return compare::compare_bytes(a.contents.view(), b.contents.view());
}

}  // namespace

void refuse_empty_data(const fs::path& path, const fs::path& name) {
  const bool is_data = io::has_mesh_extension(path) || io::has_extension(path, ".npy");
  std::error_code ignored;
  if (is_data && fs::is_regular_file(path, ignored) && fs::is_empty(path)) fail("{}: the file is empty", name.string());
}

Comparison compare_files(const fs::path& a, const fs::path& b, const compare::Tolerance& tolerance, bool want_heat) {
  for (const fs::path& path : {a, b}) refuse_empty_data(path, path);
  const File first(a);
  const File second(b);
  const bool same_contents = first.contents.view() == second.contents.view();
  Comparison result;
  if (same_contents && first.side_files() == second.side_files()) {
    if (!io::is_gzip(first.stored.view()) ? !io::is_gzip(second.stored.view())
                                          : first.stored.view() == second.stored.view()) {
      result.kind = compare::Kind::identical;
    } else {
      result.first = "only the gzip packing differs";
    }
    return result;
  }
  result = compare_contents(first, second, tolerance, want_heat);
  if (result.kind == compare::Kind::metadata) {
    result.first = same_contents ? "a file that it refers to"
                                 : compare::first_difference(first.contents.view(), second.contents.view());
  }
  return result;
}

}  // namespace ordito::commands
