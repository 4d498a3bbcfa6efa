// The table of formats. Choosing a reader, `ordito formats` and the manual all follow from it.
#include "base/text.hpp"
#include "formats/archive/archive.hpp"
#include "formats/format.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"
#include "formats/tensor/joblib.hpp"
#include "formats/tensor/npy.hpp"

namespace ordito::formats {
namespace {

template <auto kRead>
Content whole(Source& source) {
  return {"", {}, kRead(source)};
}

Model read_any_obj(Source& source) {
  return source.obj_reader() == ObjReader::tinyobjloader ? read_obj_with_tinyobjloader(source) : read_obj(source);
}

/// Comments are known by the extension: in Markdown or a program's output, a line that starts so may well be content.
template <char... kComment>
Value read_in_order(Source& source) {
  static constexpr std::array<char, sizeof...(kComment)> kStart{kComment...};
  return is_text(source.view()) ? Value(Text{{kStart.data(), kStart.size()}}) : Value(Opaque{});
}

/// For a name that allows records in any order, if the text shows no structure.
template <char... kComment>
Value read_records(Source& source) {
  Value value = read_in_order<kComment...>(source);
  Text* text = std::get_if<Text>(&value);
  if (text == nullptr) return value;
  if (std::optional<Value> json = read_printed_json(source)) return std::move(*json);
  if (std::optional<Table> table = read_number_table(source, text->comment)) return std::move(*table);
  text->lines_stand_alone = lines_stand_alone(source.view());
  return value;
}

/// None unless its first three columns hold only numbers.
std::optional<Table> read_delimited_points(Source& source) {
  try {
    Table table = read_csv(source);
    const auto has_text = [&](const Column& column) { return table.find(column.name + ", as text") != nullptr; };
    if (table.columns.size() >= 3 && std::none_of(table.columns.begin(), table.columns.begin() + 3, has_text))
      return table;
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

/// The name is also that of molecules, and of Leica's scans with a count in front. Those stay text.
Value read_xyz(Source& source) {
  Value value = read_records<'#', ' '>(source);
  if (std::holds_alternative<Text>(value) && source.view().find_first_of(",;") != std::string_view::npos) {
    if (std::optional<Table> cells = read_delimited_points(source)) value = std::move(*cells);
  }
  Table* table = std::get_if<Table>(&value);
  const auto is_axis = [&](std::size_t k) {
    const Column& column = table->columns[k];
    const std::string name = lower_case(column.name_in_file());
    return column.precision != Precision::label && (name == std::to_string(k) || name.ends_with("xyz"[k]));
  };
  if (table == nullptr || table->columns.size() < 3 || !is_axis(0) || !is_axis(1) || !is_axis(2)) return value;
  Model cloud;
  add_position_columns(cloud, Precision::decimal);
  cloud.vertex_data.rows = table->rows;
  for (std::size_t k = 0; Column & column : table->columns) {
    Column& ours = k < 3 ? cloud.vertex_data.columns[k++] : cloud.vertex_data.column(column.name, column.precision);
    ours.values = std::move(column.values);
  }
  return cloud;
}

Content read_pickled(Source& source) {
  if (is_zip(source.view())) return read_zip(source);
  Source plain = is_zlib(source.view()) ? source.with(inflated(source.view(), source.allowance())) : source;
  return whole<read_pickle>(plain);
}

std::string_view first_word(std::string_view bytes) { return Scanner(without_bom(bytes.substr(0, 16))).word(); }
std::string head_of(std::string_view bytes) { return lower_case(trimmed(without_bom(bytes.substr(0, 4096)))); }

bool is_ply(std::string_view bytes) { return first_word(bytes).starts_with("ply"); }
bool is_text_stl(std::string_view bytes) { return first_word(bytes).starts_with("solid"); }
bool is_off(std::string_view bytes) { return first_word(bytes).starts_with("OFF"); }
bool is_glb(std::string_view bytes) { return bytes.starts_with("glTF\x02"); }
bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }
bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG\r\n\x1a\n"); }
bool is_las(std::string_view bytes) { return bytes.starts_with("LASF"); }
bool is_safetensors(std::string_view bytes) { return bytes.size() > 8 && bytes[8] == '{'; }
bool is_old_checkpoint(std::string_view bytes) { return bytes.starts_with("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j"); }
bool is_legacy_vtk(std::string_view bytes) { return head_of(bytes).starts_with("# vtk datafile"); }
bool is_gmsh(std::string_view bytes) {
  const std::string head = head_of(bytes);
  return head.starts_with("$meshformat") || head.starts_with("$comments");
}
bool is_step(std::string_view bytes) {
  const std::string head = head_of(bytes);
  return head.starts_with("iso-10303-21") ||
         (head.starts_with("/*") && head.find("iso-10303-21;") != std::string::npos);
}
bool is_pickled(std::string_view bytes) {
  return is_zip(bytes) || is_zlib(bytes) || (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5);
}
bool is_xml_vtk(std::string_view bytes) {
  const std::string head = head_of(bytes);
  return head.starts_with('<') && head.find("<vtkfile") != std::string::npos;
}
bool is_xml(std::string_view bytes) { return head_of(bytes).starts_with('<'); }
bool is_netcdf3(std::string_view bytes) {
  return bytes.starts_with("CDF\1") || bytes.starts_with("CDF\2") || bytes.starts_with("CDF\5");
}
bool is_pcd(std::string_view bytes) {
  const std::string head = head_of(bytes);
  return std::ranges::any_of(split_lines(head), [](std::string_view line) {
    return line.starts_with("# .pcd") || trimmed(line).starts_with("fields");
  });
}
bool is_hdf5(std::string_view bytes) { return hdf5_start(bytes).has_value(); }

Format text_format(const char* name, std::vector<std::string_view> extensions, const char* compared_as,
                   Content (*read)(Source&), Holds holds = Holds::other) {
  Format format{name, std::move(extensions), compared_as, Strictness::nothing, read, holds};
  format.is_plain_text = true;
  return format;
}

}  // namespace

std::span<const Format> known_formats() {
  using enum Signature;
  constexpr auto kMesh = Strictness::mesh;
  constexpr auto kResult = Strictness::result;
  constexpr auto kSurface = Holds::surface;
  constexpr auto kOther = Holds::other;
  constexpr const char* kCells = "points, cells and fields";
  // clang-format off
  static const std::vector<Format> kFormats{
      {"OBJ", {".obj"}, "a mesh", kMesh, whole<read_any_obj>, kSurface, never, nullptr, false, obj_references},
      {"PLY", {".ply"}, "a mesh", kMesh, whole<read_ply>, kSurface, over_name, is_ply},
      {"STL", {".stl"}, "a mesh", kMesh, whole<read_stl>, kSurface, if_unnamed, is_text_stl, true},
      {"OFF", {".off"}, "a mesh", kMesh, whole<read_off>, kSurface, if_unnamed, is_off},
      {"glTF", {".gltf"}, "a mesh", kMesh, whole<read_gltf>, kSurface, never, nullptr, false, gltf_references},
      {"GLB", {".glb"}, "a mesh", kMesh, whole<read_gltf>, kSurface, over_name, is_glb, false, gltf_references},
      {"3MF", {".3mf"}, "a mesh", kResult, read_3mf, kSurface, never, is_zip},
      {"VTK, legacy", {".vtk"}, kCells, kResult, whole<read_legacy_vtk>, kSurface, unless_mesh, is_legacy_vtk},
      {"VTK, XML", {".vtu", ".vtp", ".vti", ".vtr", ".vts"}, kCells, kResult, whole<read_xml_vtk>, kSurface, unless_mesh, is_xml_vtk},
      {"VTK, parallel", {".pvtu", ".pvtp"}, kCells, kResult, whole<read_parallel_vtk>, kOther, never, is_xml_vtk, false, parallel_vtk_references},
      {"VTK, lists", {".pvd", ".vtm", ".pvti", ".pvtr", ".pvts"}, "a tree, and its files", kResult, whole<read_xml_index>, kOther, never, is_xml_vtk, false, xml_index_references},
      {"XDMF", {".xdmf", ".xmf"}, "a tree, and its files", kResult, whole<read_xml_index>, kOther, never, is_xml, false, xml_index_references},
      {"Gmsh", {".msh"}, kCells, kResult, whole<read_gmsh>, kSurface, unless_mesh, is_gmsh},
      {"STEP", {".step", ".stp", ".ifc"}, "a graph of entities", kResult, whole<read_step>, kOther, unless_mesh, is_step},
      {"PCD", {".pcd"}, "a point cloud", kResult, whole<read_pcd>, Holds::points, never, is_pcd},
      {"LAS", {".las"}, "a point cloud", kResult, whole<read_las>, Holds::points, unless_mesh, is_las},
      text_format("XYZ", {".xyz", ".pts"}, "a point cloud", whole<read_xyz>, Holds::points),
      {"NumPy array", {".npy"}, "an array, or its fields", Strictness::data, whole<read_npy>, kOther, always, is_npy},
      {"NumPy archive", {".npz"}, "named tensors", kResult, read_npz, kOther, never, is_zip},
      {"safetensors", {".safetensors"}, "named tensors", kResult, whole<read_safetensors>, kOther, never, is_safetensors},
      {"PyTorch, pickle", {".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib"}, "named tensors and values", kResult, read_pickled, kOther, never, is_pickled},
      {"PyTorch before 1.6", {}, "named tensors and values", kResult, read_pickled, kOther, unless_mesh, is_old_checkpoint},
      {"HDF5, netCDF-4", {".h5", ".hdf5", ".hdf", ".nc", ".nc4"}, "datasets and attributes", kResult, read_hdf5, kOther, unless_mesh, is_hdf5, false, hdf5_references},
      {"netCDF-3, Exodus", {".exo", ".ex2"}, "datasets and attributes", kResult, whole<read_netcdf3>, kOther, unless_mesh, is_netcdf3},
      {"PNG", {".png"}, "pixels", kResult, whole<read_png>, kOther, unless_mesh, is_png},
      {"zip", {".zip"}, "a folder", kResult, read_zip, kOther, unless_mesh, is_zip},
      {"tar", {".tar", ".tgz", ".txz", ".tbz2", ".tzst"}, "a folder", kResult, read_tar, kOther, unless_mesh, is_tar},
      {"JSON", {".json"}, "a tree", Strictness::nothing, whole<read_json>},
      {"YAML", {".yaml", ".yml"}, "a tree", Strictness::nothing, whole<read_yaml>},
      text_format("TOML", {".toml"}, "a tree", whole<read_toml>),
      text_format("JSON Lines", {".jsonl", ".ndjson"}, "a table", whole<read_json_lines>),
      {"CSV", {".csv"}, "a table", Strictness::nothing, whole<read_csv>},
      {"TSV", {".tsv"}, "a table", Strictness::nothing, whole<read_tsv>},
      text_format("Plain data", {".txt", ".dat"}, "a table, or lines", whole<read_records<'#', ' '>>),
      text_format("Logs", {".log", ".out"}, "a table, or lines", whole<read_records<>>),
      text_format("MTL", {".mtl"}, "lines in order", whole<read_in_order<'#', ' '>>),
      text_format("G-code", {".gcode"}, "lines in order", whole<read_in_order<';'>>),
  };
  // clang-format on
  return kFormats;
}

const Format& other_format(bool has_extension) {
  static const Format kUnnamed = text_format("", {}, "", whole<read_records<>>);
  static const Format kAnyOther = text_format("", {}, "", whole<read_in_order<>>);
  return has_extension ? kAnyOther : kUnnamed;
}

}  // namespace ordito::formats
