// VTK's XML files of one dataset: .vtu and .vtp, and the grids .vti, .vtr and .vts. The pieces of a .pvtu or
// .pvtp are one dataset too.
#include "formats/archive/archive.hpp"
#include "formats/readers.hpp"
#include "formats/simulation/cell_mesh.hpp"
#include "formats/simulation/vtk_xml_arrays.hpp"

namespace ordito::formats {
namespace {

using Arrays = std::map<std::string, Tensor>;

Tensor take(Arrays& arrays, const std::string& name) {
  auto entry = arrays.extract(name);
  if (entry.empty()) fail("the cells have no array '{}'", name);
  return std::move(entry.mapped());
}

/// For each cell its faces as the legacy format lists them, or nothing if it is no polyhedron.
Polygons polyhedra_in(Arrays& arrays, std::size_t cells, Allowance& allowance) {
  Polygons streams;
  if (arrays.contains("faces")) {
    const Tensor all = take(arrays, "faces");
    const Tensor ends = take(arrays, "faceoffsets");
    for (std::size_t i = 0; i < ends.size(); ++i, streams.end_face()) {
      if (ends[i] > static_cast<double>(all.size())) fail("a polyhedron's faces run past the end of their array");
      while (static_cast<double>(streams.corners.size()) < ends[i])
        streams.corners.push_back(vtk_index(all[streams.corners.size()]));
    }
    if (streams.corners.size() != all.size()) throw Unsupported("it has faces that no polyhedron uses");
  } else {
    const Tensor corners = take(arrays, "face_connectivity");
    const Polygons faces = vtk_cells(corners, take(arrays, "face_offsets"), false);
    const Tensor lists = take(arrays, "polyhedron_to_faces");
    const Polygons solids = vtk_cells(lists, take(arrays, "polyhedron_offsets"), false);
    for (std::size_t i = 0; i < solids.size(); ++i, streams.end_face()) {
      if (!solids[i].empty()) streams.corners.push_back(static_cast<std::int32_t>(solids[i].size()));
      for (const std::size_t face : solids[i]) {
        if (face >= faces.size()) fail("face {} of a polyhedron is out of range", face);
        allowance.take(faces[face].size_bytes());
        streams.corners.push_back(static_cast<std::int32_t>(faces[face].size()));
        streams.corners.insert(streams.corners.end(), faces[face].begin(), faces[face].end());
      }
    }
  }
  if (streams.size() != cells)
    fail("the offsets of the polyhedra are {}, for {}", streams.size(), counted(cells, "cell"));
  return streams;
}

class XmlReader {
 public:
  explicit XmlReader(const Source& source) : source_(source), arrays_(source) {}

  VtkFile read() {
    const std::string type = arrays_.root().attribute("type").value();
    file_.is_grid = type == "ImageData" || type == "RectilinearGrid" || type == "StructuredGrid";
    if (!file_.is_grid && type != "UnstructuredGrid" && type != "PolyData")
      throw Unsupported(fmt::format("it is a {}, which is not read", excerpt(type)));
    const pugi::xml_node dataset = find_dataset(type);
    add_numbers_of(dataset, {"WholeExtent", "Origin", "Spacing", "Direction"});
    note_others(dataset, {"WholeExtent", "Origin", "Spacing", "Direction"});
    for (const pugi::xml_node child : dataset.children()) {
      const std::string_view name = child.name();
      if (name != "FieldData" && name != "Piece") refuse(child);
      name == "Piece" ? read_piece(child) : read_arrays(child, file_.on_whole);
    }
    arrays_.check_all_read();
    return std::move(file_);
  }

  VtkFile read_parallel() {
    const std::string type = arrays_.root().attribute("type").value();
    if (type != "PUnstructuredGrid" && type != "PPolyData")
      throw Unsupported(fmt::format("it is a {}, which is not read under this name", excerpt(type)));
    const pugi::xml_node dataset = find_dataset(type);
    file_.is_parallel = true;
    note_others(dataset, {"GhostLevel"});
    std::set<std::string> names;
    for (const pugi::xml_node child : dataset.children()) {
      const std::string name = child.name();
      if (name == "FieldData") {
        VtkFile own;
        read_arrays(child, own.on_whole);
        add_file(std::move(own));
      } else if (name == "Piece") {
        note_others(child, {"Source"});
        const std::string piece = child.attribute("Source").value();
        if (!names.insert(piece).second) fail("it lists the piece {} twice", excerpt(piece));
        const Source stored = source_.beside(piece);
        at_place(excerpt(piece, 200), [&] { add_file(read_piece_file(unpacked(stored))); });
      } else if (!name.starts_with('P')) {  // Those only declare what the pieces have.
        refuse(child);
      }
    }
    arrays_.check_all_read();
    note_undeclared(dataset.child("PPointData"), &VtkPiece::on_points);
    note_undeclared(dataset.child("PCellData"), &VtkPiece::on_cells);
    for (const std::string& keys : keys_of_pieces_) file_.other_keys += keys;
    return std::move(file_);
  }

 private:
  pugi::xml_node find_dataset(const std::string& type) {
    const pugi::xml_node root = arrays_.root();
    note_others(root, {"type", "version", "byte_order", "header_type", "compressor"});
    const pugi::xml_node dataset = root.child(type.c_str());
    if (!dataset) fail("it has no <{}>", type);
    for (const pugi::xml_node child : root.children()) {
      if (child != dataset && child != root.child("AppendedData")) refuse(child);
    }
    return dataset;
  }

  static VtkFile read_piece_file(const Source& source) try {
    VtkFile file = XmlReader(source).read();
    if (file.is_grid) fail("it is a structured grid, which cannot be a piece of this file");
    return file;
  } catch (const TextError& error) {
    fail("{}", error.what());  // Its position is not in the file that is being read.
  }

  /// What all pieces say of the whole, such as the time, counts once.
  void add_file(VtkFile other) {
    for (VtkArray& array : other.on_whole) {
      const auto known = std::ranges::find(file_.on_whole, array.name, &VtkArray::name);
      if (known != file_.on_whole.end()) {
        const auto stored = [](const Tensor& each) { return std::tie(each.type, each.order, each.shape, each.data); };
        if (stored(known->values) == stored(array.values)) continue;
        array.name += fmt::format(" of piece {}", file_.pieces.size());
      }
      file_.on_whole.push_back(std::move(array));
    }
    keys_of_pieces_.insert(other.other_keys);
    std::ranges::move(other.pieces, std::back_inserter(file_.pieces));
  }

  /// A viewer shows only the fields that are declared.
  void note_undeclared(pugi::xml_node list, std::vector<VtkArray> VtkPiece::*fields) {
    std::set<std::string> declared{"vtkGhostType"};
    std::set<std::string> found = declared;
    for (const pugi::xml_node array : list.children()) declared.insert(array.attribute("Name").value());
    for (const VtkPiece& piece : file_.pieces) {
      for (const VtkArray& array : piece.*fields) found.insert(array.name);
    }
    std::vector<std::string> odd;
    std::ranges::set_symmetric_difference(declared, found, std::back_inserter(odd));
    for (const std::string& name : odd) file_.other_keys += name + " is not both declared and there\n";
  }

  [[noreturn]] static void refuse(pugi::xml_node node) {
    throw Unsupported(fmt::format("it has {} where that is not read",
                                  node.type() == pugi::node_element ? excerpt(node.name()) : "text"));
  }

  void note_others(pugi::xml_node node, std::initializer_list<std::string_view> known) {
    if (const std::string others = other_attributes(node, known); !others.empty())
      file_.other_keys.append(node.attribute("Name").value()).append(" ").append(others);
  }

  void add_numbers_of(pugi::xml_node node, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const std::string_view text = node.attribute(name).value();
      Scanner scanner(text);
      const Scalar type = std::string_view(name).ends_with("Extent") ? Scalar::i64 : Scalar::f64;
      if (!text.empty())
        file_.on_whole.push_back(
            {name, at_place(name, [&] { return read_numbers(scanner, type, {split_words(text).size()}, "a value"); })});
    }
  }

  /// Which array a viewer shows first, and the ranges, say nothing about the data.
  void read_arrays(pugi::xml_node list, std::vector<VtkArray>& arrays) {
    note_others(list, {"Scalars", "Vectors", "Normals", "Tensors", "TCoords", "Tangents", "GlobalIds", "PedigreeIds"});
    for (const pugi::xml_node array : list.children()) {
      if (const std::string_view tag = array.name(); tag != "DataArray" && tag != "Array") refuse(array);
      const std::string name = array.attribute("Name").value();
      note_others(array, {"type", "Name", "NumberOfComponents", "NumberOfTuples", "format", "offset", "RangeMin",
                          "RangeMax", "IdType"});
      for (const pugi::xml_node key : array.children()) {
        if (key.type() == pugi::node_element && !std::string_view(key.attribute("name").value()).starts_with("L2_NORM"))
          file_.other_keys += name + " " + xml_digest(key);
      }
      arrays.push_back({name, at_place(name.empty() ? list.name() : "the array " + excerpt(name),
                                       [&] { return arrays_.read(array); })});
    }
  }

  void read_cells(pugi::xml_node list, VtkCells kind, VtkPiece& piece) {
    std::vector<VtkArray> listed;
    read_arrays(list, listed);
    if (listed.empty()) return;
    Arrays arrays;
    for (VtkArray& array : listed) arrays.emplace(array.name, std::move(array.values));
    if (arrays.size() != listed.size() || piece.cells.contains(kind)) refuse(list);
    const Tensor connectivity = take(arrays, "connectivity");
    Polygons& cells = piece.cells[kind] = vtk_cells(connectivity, take(arrays, "offsets"), false);
    if (kind == VtkCells::typed) piece.types = take(arrays, "types");
    if (kind == VtkCells::typed && (arrays.contains("faces") || arrays.contains("face_offsets"))) {
      const Polygons streams = polyhedra_in(arrays, cells.size(), source_.allowance());
      const Polygons plain = std::exchange(cells, {});
      for (std::size_t i = 0; i < plain.size(); ++i) {
        const bool is_polyhedron = i < piece.types->size() && (*piece.types)[i] == kVtkPolyhedron;
        cells.add(is_polyhedron ? streams[i] : plain[i]);
      }
    }
    if (!arrays.empty()) throw Unsupported("its cells have the array " + excerpt(arrays.begin()->first));
  }

  void read_piece(pugi::xml_node node) {
    static const std::map<std::string, VtkCells> kLists{{"Cells", VtkCells::typed},
                                                        {"Verts", VtkCells::vertices},
                                                        {"Lines", VtkCells::lines},
                                                        {"Polys", VtkCells::polygons},
                                                        {"Strips", VtkCells::strips}};
    VtkPiece& piece = file_.pieces.emplace_back();
    add_numbers_of(node, {"Extent"});
    note_others(node, {"Extent", "NumberOfPoints", "NumberOfCells", "NumberOfVerts", "NumberOfLines", "NumberOfPolys",
                       "NumberOfStrips"});
    std::vector<VtkArray> points;
    for (const pugi::xml_node child : node.children()) {
      const std::string name = child.name();
      if (kLists.contains(name)) {
        read_cells(child, kLists.at(name), piece);
      } else if (name == "PointData" || name == "CellData") {
        read_arrays(child, name == "PointData" ? piece.on_points : piece.on_cells);
      } else if (name == "Coordinates") {
        const std::size_t first = file_.on_whole.size();
        read_arrays(child, file_.on_whole);
        for (std::size_t i = first; i < file_.on_whole.size(); ++i)
          file_.on_whole[i].name = fmt::format("coordinates {}", i - first);
      } else {
        name == "Points" ? read_arrays(child, points) : refuse(child);
      }
    }
    if (points.size() > 1) refuse(node.child("Points"));
    if (!points.empty()) piece.points = points[0].values;
    check_count(node, "Points", points.empty() ? 0 : points[0].values.shape[0]);
    for (const auto& [name, kind] : kLists)
      check_count(node, name, piece.cells.contains(kind) ? piece.cells[kind].size() : 0);
  }

  static void check_count(pugi::xml_node piece, const std::string& things, std::size_t found) {
    if (const std::size_t declared = piece.attribute(("NumberOf" + things).c_str()).as_ullong(found); declared != found)
      fail("NumberOf{} is {}, and the arrays hold {}", things, declared, found);
  }

  const Source& source_;
  VtkXmlArrays arrays_;
  VtkFile file_;
  std::set<std::string> keys_of_pieces_;
};

}  // namespace

Value read_xml_vtk(Source& source) { return value_of(XmlReader(source).read(), source); }

Value read_parallel_vtk(Source& source) try {
  return value_of(XmlReader(source).read_parallel(), source);
} catch (const Unsupported& reason) {
  // As lines, it would pass whatever its pieces hold.
  fail("{}; to compare the pieces one by one, compare their folders and --ignore this file", reason.what());
}

std::vector<Reference> parallel_vtk_references(const Source& source) {
  const VtkXmlArrays arrays(source);
  std::vector<Reference> references;
  for (const pugi::xml_node dataset : arrays.root().children()) {
    for (const pugi::xml_node piece : dataset.children("Piece"))
      references.push_back({piece.attribute("Source").value(), true});
  }
  return references;
}

}  // namespace ordito::formats
