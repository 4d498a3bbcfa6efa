// All that an OBJ file says, for comparing. Names of objects, groups and material files count as metadata.
#include <array>
#include <optional>

#include "base/digest.hpp"
#include "formats/mesh/obj_parser.hpp"

namespace ordito::formats {
namespace {

/// Texture coordinates or normals, and which of them each corner uses.
struct Pool {
  const char* name;
  std::array<const char*, 3> columns;
  double omitted;
  std::vector<std::array<double, 3>> entries = {};
  std::vector<std::int64_t> uses = {};  ///< For each corner, from 0; -1 for none. Empty if no corner uses any.

  void read(Scanner& scanner) {
    entries.push_back({omitted, omitted, omitted});
    for (std::size_t k = 0; k < 3 && scanner.has_word(); ++k) entries.back()[k] = scanner.real<double>(name);
  }

  void use(std::size_t corner, std::int64_t written) {
    if (written == 0) return;
    if (uses.size() < corner) uses.resize(corner, -1);
    uses.push_back(written < 0 ? static_cast<std::int64_t>(entries.size()) + written : written - 1);
  }

  [[nodiscard]] bool has(std::int64_t entry) const { return static_cast<std::size_t>(entry) < entries.size(); }

  /// Gives each row of a table the entry that it has chosen.
  void copy(const std::vector<std::int64_t>& chosen, Table& table) const {
    for (std::size_t k = 0; k < 3; ++k) {
      // A third texture coordinate of 0 is the same as none.
      const auto gives = [&](std::int64_t entry) { return has(entry) && (k < 2 || entries[entry][k] != omitted); };
      if (std::ranges::none_of(chosen, gives)) continue;
      std::vector<double>& values = table.column(columns[k], Precision::decimal).values;
      values.reserve(chosen.size());
      for (const std::int64_t entry : chosen) values.push_back(gives(entry) ? entries[entry][k] : kAbsent);
    }
  }

  /// Gives each corner its entry. In a point cloud the entries belong to the vertices of the same number.
  void spread(Model& model) const {
    std::vector<bool> used(entries.size());
    for (const std::int64_t entry : uses) {
      if (has(entry)) used[entry] = true;
    }
    std::vector<std::int64_t> unused;
    for (std::int64_t entry = 0; has(entry); ++entry) {
      if (!used[entry]) unused.push_back(entry);
    }
    copy(uses, model.corner_data);
    if (uses.empty() && entries.size() == model.vertex_data.rows) {
      copy(unused, model.vertex_data);
    } else if (!unused.empty()) {
      Table& table = model.other_data[*model.not_geometry.insert(std::string("unused ") + name).first];
      table.rows = unused.size();
      copy(unused, table);
    }
    if (!uses.empty()) model.storage_order += digest(bytes_of(uses));
  }
};

class DetailSink {
 public:
  /// Reserved pages take no memory until they are written.
  explicit DetailSink(std::size_t bytes) {
    add_position_columns(model_, Precision::decimal);
    for (Column& axis : model_.vertex_data.columns) axis.values.reserve(bytes / 36);
    model_.faces.corners.reserve(bytes / 7);
    model_.groups.reserve(bytes / 21);
  }

  void vertex(Scanner& scanner) {
    Table& vertices = model_.vertex_data;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      vertices.columns[axis].values.push_back(scanner.real<double>("a coordinate"));
    }
    extras_.clear();
    while (scanner.has_word()) extras_.push_back(scanner.real<double>("a value after the coordinates"));
    constexpr std::array kColours{"red", "green", "blue", "alpha"};
    if (extras_.size() > 16) scanner.fail("a vertex has {} values after its coordinates", extras_.size());
    for (std::size_t k = 0; k < extras_.size(); ++k) {
      const bool colour = extras_.size() == 3 || extras_.size() == 4;
      if (extras_.size() == 1 && extras_[0] == 1) break;  // The default weight.
      vertices.set(colour ? kColours[k] : fmt::format("value {}", k + 4), Precision::decimal, vertices.rows,
                   extras_[k]);
    }
    check_limit(++vertices.rows, "vertices");
  }

  void corner(const Scanner& scanner, const ObjCorner& corner) {
    textures_.use(model_.faces.corners.size(), corner.texture);
    normals_.use(model_.faces.corners.size(), corner.normal);
    model_.faces.corners.push_back(resolve(scanner, corner.vertex));
  }

  void end_face() {
    for (const auto& [name, label] : state_) model_.face_data.set(name, Precision::label, model_.faces.size(), label);
    model_.groups.push_back(group_);
    model_.faces.end_face();
  }

  void other(Scanner& scanner, std::string_view keyword, ObjStatement statement) {
    if (keyword == "vt" || keyword == "vn") {
      (keyword == "vt" ? textures_ : normals_).read(scanner);
    } else if (keyword == "l" || keyword == "p") {
      read_marks(scanner, keyword == "l");
    } else if (keyword == "usemtl") {
      state_["material"] = label_of(scanner.rest_of_line());
    } else if (keyword == "g" || keyword == "o") {
      group_names_[keyword == "g" ? 1 : 0] = scanner.rest_of_line();
      group_ = groups_.try_emplace(group_names_, groups_.size() + 1).first->second;
    } else if (keyword == "s") {
      const std::string_view group = scanner.word();
      state_["smoothing group"] = label_of(group);
      if (group == "off" || group == "0") state_.erase("smoothing group");
    } else if (statement != ObjStatement::name) {
      std::string& fact = model_.facts["free-form or unknown statements"];
      for (fact += keyword; scanner.has_word();) (fact += ' ') += scanner.word();
      fact += '\n';
    }
  }

  Model finish() {
    if (highest_at_) resolve_obj_vertex(*highest_at_, highest_, 0, model_.vertex_data.rows);
    textures_.spread(model_);
    normals_.spread(model_);
    spread_marks("points", points_, 1);
    spread_marks("line segments", segments_, 2);
    model_.finish_tables();
    return std::move(model_);
  }

 private:
  /// A positive index may name a vertex further down, so the highest is checked in the end.
  std::int32_t resolve(const Scanner& scanner, std::int64_t written) {
    if (written > highest_) {
      highest_ = written;
      highest_at_ = scanner;
    }
    return resolve_obj_vertex(scanner, written, model_.vertex_data.rows, INT64_MAX);
  }

  void read_marks(Scanner& scanner, bool line) {
    for (std::optional<std::int32_t> last; scanner.has_word();) {
      const std::int32_t vertex = resolve(scanner, read_obj_corner(scanner).vertex);
      if (!line) points_.push_back(vertex);
      if (line && last) segments_.insert(segments_.end(), {*last, vertex});
      if (const auto material = state_.find("material"); material != state_.end() && (!line || last)) {
        mark_materials_[line ? 1 : 0].resize(line ? segments_.size() / 2 - 1 : points_.size() - 1, kAbsent);
        mark_materials_[line ? 1 : 0].push_back(material->second);
      }
      last = vertex;
    }
  }

  void spread_marks(const char* name, const std::vector<std::int32_t>& vertices, std::size_t ends) {
    if (vertices.empty()) return;
    Table& table = model_.other_data[name];
    add_positions_of(model_.vertex_data, vertices, ends, table);
    if (!mark_materials_[ends - 1].empty())
      table.column("material", Precision::label).values = mark_materials_[ends - 1];
  }

  Model model_;
  Pool textures_{"texture coordinates", {"u", "v", "w"}, 0};
  Pool normals_{"normals", {"nx", "ny", "nz"}, kAbsent};
  std::map<std::string, double> state_;
  std::array<std::string_view, 2> group_names_;  ///< The object's and the group's.
  std::map<std::array<std::string_view, 2>, std::uint32_t> groups_;
  std::uint32_t group_ = 0;
  std::array<std::vector<double>, 2> mark_materials_;  ///< Of points and of segments.
  std::vector<double> extras_;
  std::vector<std::int32_t> points_;
  std::vector<std::int32_t> segments_;
  std::int64_t highest_ = 0;
  std::optional<Scanner> highest_at_;
};

}  // namespace

Model read_obj_details(std::string_view text) {
  DetailSink sink(text.size());
  parse_obj(text, sink);
  Model model = sink.finish();
  // ZBrush writes painted vertex colours, in the vertices' order, as comments.
  for (std::size_t at = 0; (at = text.find("#MRGB ", at)) != std::string_view::npos;) {
    const std::size_t end = text.find_first_of("\r\n", at += 6);
    model.facts["painted colours"] += trimmed(text.substr(at, end - at));
    model.numbered_by = "painted colours";
    model.not_geometry.insert(model.numbered_by);
    at = end;
  }
  return model;
}

}  // namespace ordito::formats
