// What a mesh file holds, before anything is asked of it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ordito {

/// Stands for a value that a row does not have.
constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

/// How a column's numbers were stored, which decides how they are compared.
enum class Precision { integer, float32, float64, decimal, label };

/// Ends the name of a column with the time of each record, which counts only where records moved.
constexpr std::string_view kOwnTime = ", as text of a time";

struct Column {
  std::string name;
  Precision precision;
  std::vector<double> values;

  /// Rows before it that have no value become absent.
  void set(std::size_t row, double value) {
    if (values.size() < row) values.resize(row, kAbsent);
    (values.size() == row ? values.emplace_back() : values[row]) = value;
  }
  /// Readers put "column " or "field " before a name that users chose, and tell parts of one property by ", " or "[".
  [[nodiscard]] std::string name_in_file() const;
};

class Table {
 public:
  std::size_t rows = 0;
  std::deque<Column> columns;  ///< A deque, so that adding one leaves references to the others valid.

  [[nodiscard]] const Column* find(const std::string& name) const;
  /// The column of that name, which is added if it is new.
  Column& column(std::string_view name, Precision precision);
  void set(std::string_view name, Precision precision, std::size_t row, double value) {
    column(name, precision).set(row, value);
  }
  /// Fixes the number of rows, and fills the columns up to it with absent values.
  void finish(std::size_t count);
  /// Adds a column that counts the rows from 0, which makes their order data.
  void number_rows(const std::string& name = "row number");
  void remove(const std::string& name);
  void keep_columns(const std::function<bool(const std::string& name)>& keep);

 private:
  std::map<std::string, std::size_t, std::less<>> places_;
};

/// Faces with any number of corners.
class Polygons {
 public:
  std::vector<std::int32_t> corners;

  /// Ends the face whose corners were just added.
  void end_face() {
    if (ends_.empty() && corners.size() == 3 * (count_ + 1)) {
      ++count_;
    } else {
      end_face_at(corners.size());
    }
  }
  void add(std::span<const std::int32_t> face) {
    corners.insert(corners.end(), face.begin(), face.end());
    end_face();
  }
  /// Takes `corners` as triangles.
  void set_triangles(std::vector<std::int32_t> triangles);
  void append(const Polygons& other);

  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool all_triangles() const { return ends_.empty(); }
  [[nodiscard]] std::size_t start(std::size_t face) const {
    return ends_.empty() || face == 0 ? 3 * face : ends_[face - 1];
  }
  [[nodiscard]] std::span<const std::int32_t> operator[](std::size_t face) const {
    return {corners.data() + start(face), start(face + 1) - start(face)};
  }
  bool operator==(const Polygons&) const = default;

 private:
  void end_face_at(std::size_t end);

  std::size_t count_ = 0;
  std::vector<std::uint32_t> ends_;  ///< Empty while every face is a triangle.
};

/// The kind of a cell of a simulation's mesh. Its corners come in VTK's order.
struct CellType {
  enum class Form : std::uint8_t {
    other,
    polygon,
    triangle,
    quad,
    pixel,
    strip,
    tetrahedron,
    pyramid,
    wedge,
    hexahedron,
    voxel
  };

  Form form = Form::polygon;  ///< What its first corners make. A cell of higher order has more.
  std::uint16_t number = 0;   ///< 0 for a polygon; else VTK's, or 1000 more than Gmsh's.

  bool operator==(const CellType&) const = default;
};

/// Values that float32 could not hold as they were stored.
struct Rounding {
  std::uint64_t count = 0;
  double largest = 0;

  float round(double x);
};

/// What one version of a format cannot hold, and so is not compared with a file of another version.
struct Omission {
  std::string vertex_columns;  ///< How their names start.
  std::string table;
  std::string note;
};

struct Model {
  std::string format;
  std::string format_name;             ///< For people.
  std::vector<float> positions;        ///< Read for the operations. Empty when details are read.
  std::vector<double> wide_positions;  ///< In their place, when they are read as float64.
  Polygons faces;
  std::vector<std::int32_t> cell_corners;  ///< If the faces are only the surface of cells.
  Rounding rounding;
  std::vector<std::string> warnings;

  // The details that `diff` reads, at the precision of the file.
  Table vertex_data;  ///< x, y and z come first.
  Table face_data;
  Table corner_data;
  std::vector<CellType> cell_types;          ///< For each of `faces`. Empty if all are polygons.
  std::map<std::string, Table> other_data;   ///< Rows in any order, such as line segments.
  std::map<std::string, std::string> facts;  ///< Whatever else is neither geometry nor metadata, by a name for it.
  std::string storage_order;                 ///< A digest of orders that the tables above do not show,
  const char* stored_things = "normals or texture coordinates are listed";  ///< and what they are orders of.
  std::vector<std::uint32_t> groups;  ///< Each face's, if the format has groups. Their numbers mean nothing.
  std::string numbered_by;            ///< What else refers to vertices or faces by number, so that their order is data.
  bool v_from_top = false;            ///< Texture coordinates count V downwards, as in glTF.
  bool unindexed = false;             ///< The format has corners but no vertices, as STL.
  bool splits_at_seams = false;       ///< The format must split a vertex wherever an attribute has a seam, as glTF.
  bool triangles_only = false;        ///< The format cannot hold polygons.
  std::optional<Omission> omits;
  std::set<std::string> not_geometry;  ///< Names among `facts`, `other_data` and `numbered_by`.
  std::vector<std::string> derived;    ///< Columns whose names start so follow from the mesh, as a facet's normal does.

  [[nodiscard]] bool is_derived(const std::string& column) const;

  /// Adds to `wide_positions` or else to `positions`, and says whether it is finite there.
  [[nodiscard]] bool add_coordinate(double x, bool wide);
  /// Gives the tables of faces and corners a row for each, and fills out the columns of all tables.
  void finish_tables();
  /// Those of the details that no face uses.
  [[nodiscard]] std::vector<std::int32_t> unused_vertices() const;
};

/// Adds x, y and z to a model's details, so that they come first.
inline void add_position_columns(Model& model, Precision precision) {
  for (const char* axis : {"x", "y", "z"}) model.vertex_data.column(axis, precision);
}

/// Gives `table` a row for each point, or for each segment if `ends` is 2. They are known by their positions, which
/// stay the same when vertices are renumbered.
void add_positions_of(const Table& vertex_data, std::span<const std::int32_t> vertices, std::size_t ends, Table& table);

/// What the operations work on.
struct TriangleMesh {
  std::vector<float> vertices;
  std::vector<std::int32_t> faces;

  [[nodiscard]] std::size_t vertex_count() const { return vertices.size() / 3; }
  [[nodiscard]] std::size_t face_count() const { return faces.size() / 3; }
};

/// Moves float64 positions to the origin and scales them to fit float32, which then keeps their shape well enough for
/// splitting and drawing faces. That of no positions changes nothing.
class Frame {
 public:
  explicit Frame(std::span<const double> positions);

  [[nodiscard]] float place(double x, std::size_t axis) const;

 private:
  std::array<double, 3> origin_{};
  int exponent_ = 0;
};

[[nodiscard]] std::vector<float> centred_positions(std::span<const double> positions);

/// The x, y and z of a model's details, for splitting and drawing its faces. What is not finite in float32 is 0.
[[nodiscard]] std::vector<float> rounded_positions(const Table& vertex_data);

}  // namespace ordito
