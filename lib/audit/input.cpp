#include "audit/input.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <numbers>
#include <numeric>

#include "arith/random.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "diff/convert.hpp"
#include "formats/load.hpp"

namespace ordito::audit {
namespace {

std::string digest_of(const Input& input) {
  return digest(digest(bytes_of(input.numbers())) + digest(bytes_of(input.on_arrays ? input.index : input.mesh.faces)));
}

struct Coarseness {
  double rounding;  ///< The most that it can move a coordinate, where the mesh lies.
  double size;
};

/// The most that a vertex can move unseen: a share of the diagonal as in `diff`, or of a typical face's shortest edge,
/// which is what counts for thin or scattered parts.
template <class T>
double visible_move(const std::vector<T>& vertices, const std::vector<std::int32_t>& faces, double size) {
  constexpr std::size_t kSamples = 1000;
  std::vector<double> edges;
  for (std::size_t i = 0; i < faces.size(); i += 3 * (1 + faces.size() / 3 / kSamples)) {
    const auto corner = [&](std::size_t k) {
      return kernels::convert<double>(kernels::load_row(vertices.data(), faces[i + k]));
    };
    const double shortest =
        std::min({length(corner(0) - corner(1)), length(corner(1) - corner(2)), length(corner(2) - corner(0))});
    // In float32 it may be the rounding that has joined two corners.
    if (shortest > 0 || sizeof(T) == 4) edges.push_back(shortest);
  }
  const auto middle = edges.begin() + std::ssize(edges) / 2;
  std::ranges::nth_element(edges, middle);
  return std::min(1e-5 * size, edges.empty() ? HUGE_VAL : 1e-3 * *middle);
}

Coarseness coarseness_of(const TriangleMesh& mesh) {
  std::array<float, 3> low{HUGE_VALF, HUGE_VALF, HUGE_VALF};
  std::array<float, 3> high{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF};
  for (std::size_t i = 0; i < mesh.vertices.size(); i += 3) {
    for (std::size_t k = 0; k < 3; ++k) {
      low[k] = std::min(low[k], mesh.vertices[i + k]);
      high[k] = std::max(high[k], mesh.vertices[i + k]);
    }
  }
  const double size = std::hypot(double{high[0]} - low[0], double{high[1]} - low[1], double{high[2]} - low[2]);
  const float farthest = std::max(std::ranges::max(high), -std::ranges::min(low));
  return {(farthest - std::nextafter(farthest, 0.0F)) / 2.0, size};
}

/// Reads it in float32, or else in float64 if float32 would visibly move its vertices and no type was asked for.
formats::LoadedMesh load_in_fitting_type(const std::string& path, const Options& options) {
  if (options.dtype == kernels::Dtype::float64)
    return formats::load_mesh(path, options.obj_reader, formats::Reading::wide);
  formats::LoadedMesh narrow = formats::load_mesh(path, options.obj_reader);
  const Coarseness coarseness = coarseness_of(narrow.mesh);
  if (coarseness.rounding <= visible_move(narrow.mesh.vertices, narrow.mesh.faces, coarseness.size)) return narrow;
  const bool may_choose = !options.dtype && options.obj_reader == formats::ObjReader::ordito;
  formats::LoadedMesh wide =
      may_choose ? formats::load_mesh(path, options.obj_reader, formats::Reading::wide) : formats::LoadedMesh{};
  double moved = may_choose ? 0 : coarseness.rounding;
  for (const double x : wide.wide_vertices) {
    constexpr double kNineDigits = 5e-9;  // A float32 that was printed is not moved by being read.
    if (const double gap = std::abs(static_cast<float>(x) - x); gap > kNineDigits * std::abs(x))
      moved = std::max(moved, gap);
  }
  if (moved <=
      (may_choose ? visible_move(wide.wide_vertices, wide.mesh.faces, coarseness.size) : 1e-5 * coarseness.size))
    return narrow;
  formats::LoadedMesh& chosen = may_choose ? wide : narrow;
  chosen.warnings.push_back(
      fmt::format("it lies so far from the origin that rounding to float32 moves a vertex by up to {:.2g}, and its "
                  "size is {:.3g}; {}",
                  moved, coarseness.size, may_choose ? "so it was audited in float64" : "use --dtype float64"));
  return std::move(chosen);
}

formats::LoadedMesh load_through_converter(const std::string& path, const Options& options) {
  const std::string* converter = diff::find_converter(options.convert, path);
  if (converter == nullptr) return load_in_fitting_type(path, options);
  return at_place(path, [&] {
    const TemporaryFolder folder;
    std::vector<fs::path> meshes;
    for (const auto& [name, file] :
         diff::convert(*converter, {Bytes(fs::path(path)), path, formats::Reading::geometry})) {
      fs::create_directories((folder.path() / name).parent_path());
      write_file(folder.path() / name, file.bytes.view());
      if (formats::may_hold_surface(name)) meshes.push_back(folder.path() / name);
    }
    std::erase_if(meshes, [](const fs::path& file) { return !formats::is_mesh_file(file); });
    if (meshes.size() != 1) fail("the converter must write one mesh into {{out}}, and wrote {}", meshes.size());
    return load_in_fitting_type(meshes[0], options);
  });
}

void describe_arrays(Input& input, std::optional<std::string> index) {
  input.on_arrays = true;
  input.facts.arrays = {std::move(index), input.numbers().size() / size_of(input.dtype), input.groups};
  input.facts.digest = digest_of(input);
}

void load_index(const Options& options, Input& input) {
  const Tensor file = formats::load_tensor(options.index);
  at_place(options.index, [&] {
    if (file.size() != input.rows || file.shape.empty() || file.shape[0] != input.rows) {
      fail("it has {}, but {} has {}: there must be one index for each row", counted(file.size(), "index", "indices"),
           options.values, counted(input.rows, "row"));
    }
    input.index = file.indices();
    const auto largest = std::max_element(input.index.begin(), input.index.end());
    const std::size_t needed = input.index.empty() ? 0 : static_cast<std::size_t>(*largest) + 1;
    input.groups = options.groups.value_or(needed);
    if (needed > input.groups) {
      fail("index {} is {}, which is out of range for --groups {}", largest - input.index.begin(), *largest,
           input.groups);
    }
    if (input.groups == 0) fail("the array is empty, so give --groups");
  });
}

}  // namespace

std::span<const std::byte> Input::numbers() const {
  if (dtype == kernels::Dtype::float64) return std::as_bytes(std::span(doubles));
  return std::as_bytes(std::span(on_arrays ? values : mesh.vertices));
}

Input load_mesh_input(const std::string& path, const Options& options, bool check_closed) {
  formats::LoadedMesh loaded = load_through_converter(path, options);
  Input input;
  input.dtype = loaded.wide_vertices.empty() ? kernels::Dtype::float32 : kernels::Dtype::float64;
  if (input.dtype != options.usual_dtype()) input.facts.own_dtype = input.dtype;
  input.doubles = std::move(loaded.wide_vertices);
  input.mesh = std::move(loaded.mesh);
  MeshFacts& facts =
      input.facts.mesh.emplace(MeshFacts{loaded.format, input.mesh.vertex_count(), input.mesh.face_count()});
  EdgeFaults faults;
  const auto examine = [&]<class T>(const std::vector<T>& vertices) {
    Marks* marks = options.pictures ? &input.marks : nullptr;
    const Inspection found = inspect<T>(vertices, input.mesh.faces, loaded.origins, marks);
    faults = found.faults;
    facts.defects = found.defects;
    if (options.no_operations) return;
    facts.fragility = fragility_of<T>(vertices, input.mesh.faces, faults.open + faults.inconsistent == 0, marks);
  };
  tbb::parallel_invoke([&] { input.doubles.empty() ? examine(input.mesh.vertices) : examine(input.doubles); },
                       [&] { input.facts.digest = digest_of(input); });
  facts.open_edges = faults.open;
  facts.inconsistent_edges = faults.inconsistent;

  if (check_closed && faults.open > 0) {
    loaded.warnings.push_back(
        fmt::format("the mesh is open ({} with an odd number of faces), so its volume depends on where the origin is",
                    counted(faults.open, "edge")));
  }
  if (check_closed && faults.inconsistent > 0) {
    loaded.warnings.push_back(fmt::format(
        "the mesh is inconsistently wound ({} between faces that point opposite ways), so its volume means little",
        counted(faults.inconsistent, "edge")));
  }
  input.path = path;
  input.facts.warnings = std::move(loaded.warnings);
  if (loaded.rounding.count > 0) input.facts.rounded = loaded.rounding;
  return input;
}

Input load_array_input(const Options& options, bool needs_index) {
  const Tensor file = formats::load_tensor(options.values);
  Input input;
  Rounding rounding;
  input.dtype = options.usual_dtype();
  if (input.dtype == kernels::Dtype::float32) input.values = file.floats(rounding);
  for (std::size_t i = 0; input.dtype == kernels::Dtype::float64 && i < file.size(); ++i) {
    input.doubles.push_back(file[i]);
    if (file.lacks(i) != 0)
      rounding = {rounding.count + 1, std::max(rounding.largest, std::abs(static_cast<double>(file.lacks(i))))};
  }
  input.rows = file.shape.empty() ? 1 : file.shape[0];
  if (!file.shape.empty()) input.row_shape.assign(file.shape.begin() + 1, file.shape.end());
  if (needs_index && options.index.empty()) fail("scatter needs --index beside --values");
  if (!options.index.empty()) load_index(options, input);
  double columns = 1;
  for (const std::size_t size : input.row_shape) columns *= static_cast<double>(size);
  if (columns == 0) fail("{}: its rows have no columns", options.values);
  if (columns * static_cast<double>(std::max<std::size_t>(input.groups, 1)) > kernels::kMaxValues) {
    fail("{}: its groups' sums are past the limit of 2 billion values", options.values);
  }
  input.path = options.values;
  describe_arrays(input, options.index);
  if (rounding.count > 0) input.facts.rounded = rounding;
  return input;
}

Input random_input(std::size_t count, std::size_t groups, std::uint64_t seed, kernels::Dtype dtype) {
  const bool wide = dtype == kernels::Dtype::float64;
  Input input;
  input.dtype = dtype;
  wide ? input.doubles.resize(count) : input.values.resize(count);
  input.index.resize(count);
  input.rows = count;
  input.groups = groups;
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
    // The sum of four uniform numbers, scaled to a variance of 1.
    const kernels::RandomWords r = kernels::philox(seed, 2 * i);
    const std::int64_t sum = std::int64_t{r.r0} + r.r1 + r.r2 + r.r3 - 2 * std::int64_t{UINT32_MAX};
    const double value = static_cast<double>(sum) * (std::numbers::sqrt3 * 0x1p-32);
    wide ? input.doubles[i] = value : input.values[i] = static_cast<float>(value);
    input.index[i] = static_cast<std::int32_t>(kernels::philox(seed, 2 * i + 1).r0 * groups >> 32);
  });
  input.path = "random values";
  describe_arrays(input, std::nullopt);
  return input;
}

Resident::Resident(kernels::Device& device, const Input& input) {
  const auto floats = input.numbers();
  const auto integers = std::as_bytes(std::span(input.on_arrays ? input.index : input.mesh.faces));
  floats_ = device.upload(floats);
  integers_ = device.upload(integers);
  bytes_ = floats.size() + integers.size();
  const void* reals = floats_.get();
  const auto* numbers = integers.empty() ? nullptr : static_cast<const std::int32_t*>(integers_.get());
  job_.dtype = input.dtype;
  job_.on_arrays = input.on_arrays;
  if (input.on_arrays) {
    const std::size_t columns =
        std::accumulate(input.row_shape.begin(), input.row_shape.end(), std::size_t{1}, std::multiplies{});
    job_.arrays = kernels::with_dtype(input.dtype, [&]<class T>(T /*type*/) {
      return kernels::dense_arrays(static_cast<const T*>(reals), numbers, input.rows, columns, input.groups);
    });
  } else {
    job_.mesh = {reals, numbers, input.mesh.vertex_count(), input.mesh.face_count()};
  }
}

}  // namespace ordito::audit
