// Gmsh's meshes, versions 2.2 and 4.1. The tags of nodes and elements are order; those of entities and groups are data.
#include <set>

#include "base/digest.hpp"
#include "formats/readers.hpp"
#include "formats/simulation/cell_mesh.hpp"
#include "formats/simulation/gmsh_input.hpp"

namespace ordito::formats {
namespace {

double as_value(std::int64_t whole) { return static_cast<double>(whole); }

class GmshReader {
 public:
  explicit GmshReader(const Source& source) : source_(source), in_(source) {}

  Model read() {
    add_position_columns(model_, Precision::float64);
    std::set<std::string> seen;
    for (std::string name; !(name = in_.next_section()).empty(); seen.insert(name)) {
      if (read_section(name)) {
        in_.end_section(name);
      } else if (const std::string_view text = in_.skip_section(name); name != "Comments") {
        model_.facts["section $" + printable(name)] += digest(text);
        if (name != "InterpolationScheme" && name != "Parametrizations")
          model_.numbered_by = "the sections that are not read";
      }
    }
    for (const char* name : {"Nodes", "Elements"}) {
      if (!seen.contains(name)) fail("it has no ${}, so it may be truncated", name);
    }
    model_.storage_order = digest(bytes_of(nodes_.all())) + digest(bytes_of(elements_.all()));
    model_.stored_things = "nodes or elements are numbered";
    if (!model_.numbered_by.empty()) model_.facts["numbering, which other sections depend on"] = model_.storage_order;
    if (in_.is_version_2())
      model_.omits = {"entity", "entities", "version 2 has no entities for its nodes, so those were not compared"};
    model_.derived = {"entity", "parameter["};
    model_.not_geometry = {"entities", "times of the fields", "names of physical groups"};
    return finish_cells(std::move(model_), source_);
  }

 private:
  bool read_section(const std::string& name) {
    if (name == "ParametricNodes") throw Unsupported("it has $" + name);
    if (name == "PhysicalNames") {
      read_names();
    } else if (name == "Entities" && !in_.is_version_2()) {
      read_entities();
    } else if (name == "Nodes") {
      in_.is_version_2() ? read_nodes_2() : read_nodes_4();
    } else if (name == "Elements") {
      in_.is_version_2() ? read_elements_2() : read_elements_4();
    } else if (name == "Periodic") {
      read_periodic();
    } else if (name == "NodeData" || name == "ElementData" || name == "ElementNodeData") {
      read_field(name);
    } else {
      return false;
    }
    return true;
  }

  void read_names() {
    std::multiset<std::string> names;
    for (std::size_t left = in_.count("names"); left > 0; --left) {
      const std::int64_t dimension = in_.integer("a dimension");
      const std::int64_t group = in_.integer("a group");
      names.insert(fmt::format("{} {} {}\n", dimension, group, in_.line()));
    }
    for (const std::string& name : names) model_.facts["names of physical groups"] += name;
  }

  std::vector<std::int64_t> read_list(const char* things) {
    std::vector<std::int64_t> list(in_.count(things));
    for (std::int64_t& each : list) each = in_.integer("a tag");
    return list;
  }

  void read_entities() {
    in_.start_data();
    std::array<std::size_t, 4> counts{};
    for (std::size_t& count : counts) count = in_.count("entities");
    Table& table = model_.other_data["entities"];
    for (std::int64_t dimension = 0; dimension < 4; ++dimension) {
      for (std::size_t left = counts[dimension]; left > 0; --left, ++table.rows) {
        const std::int64_t tag = in_.integer("an entity");
        // A point has a position. The others have a box, which Gmsh works out anew whenever it saves.
        for (std::size_t k = 0; k < (dimension == 0 ? 3 : 6); ++k) {
          const double bound = in_.real("a bound");
          if (dimension == 0) table.set(std::string(1, "xyz"[k]), Precision::float64, table.rows, bound);
        }
        table.set("dimension", Precision::integer, table.rows, as_value(dimension));
        table.set("entity", Precision::integer, table.rows, as_value(tag));
        const std::vector<std::int64_t> groups = read_list("groups");
        groups_[{dimension, tag}] = groups.empty() ? 0 : groups[0];
        table.set("physical groups", Precision::label, table.rows, label_of(bytes_of(groups)));
        if (dimension > 0)
          table.set("boundary", Precision::label, table.rows, label_of(bytes_of(read_list("boundaries"))));
      }
    }
  }

  void add_tag(GmshTags& tags, const char* thing) {
    const std::int64_t tag = in_.tag("a tag");
    if (!tags.add(tag)) throw Unsupported(fmt::format("{} {} is given twice", thing, tag));
    check_limit(tags.all().size(), "nodes or elements");
  }

  std::size_t place_of(const GmshTags& tags, std::int64_t tag, const char* thing) const {
    const std::optional<std::size_t> place = tags.find(tag);
    if (!place && tags.all().empty())
      throw Unsupported(fmt::format("it refers to {}s that are in another file", thing));
    if (!place) in_.fail_here(fmt::format("there is no {} {}", thing, tag));
    return *place;
  }

  void read_position() {
    for (std::size_t axis = 0; axis < 3; ++axis)
      model_.vertex_data.columns[axis].values.push_back(in_.real("a coordinate"));
    ++model_.vertex_data.rows;
  }

  void read_nodes_2() {
    std::size_t left = in_.count("nodes");
    for (in_.start_data(); left > 0; --left) {
      add_tag(nodes_, "node");
      read_position();
    }
  }

  /// Calls `read_block` with each block's dimension, entity, third number and count.
  template <class ReadBlock>
  void read_blocks(const char* things, const ReadBlock& read_block) {
    in_.start_data();
    const std::size_t blocks = in_.count("blocks");
    const std::size_t declared = in_.count(things);
    static_cast<void>(in_.tag("the least tag"));
    static_cast<void>(in_.tag("the greatest tag"));
    std::size_t found = 0;
    for (std::size_t block = 0; block < blocks; ++block) {
      const std::int64_t dimension = in_.integer("a dimension");
      const std::int64_t entity = in_.integer("an entity");
      const std::int64_t third = in_.integer("a type");
      const std::size_t count = in_.count(things);
      if (dimension < 0 || dimension > 3) in_.fail_here(fmt::format("{} is not a dimension", dimension));
      read_block(dimension, entity, third, count);
      found += count;
    }
    if (found != declared)
      in_.fail_here(fmt::format("it declares {} {}, and its blocks hold {}", declared, things, found));
  }

  static void fill(Table& table, const char* name, std::size_t first, std::size_t count, std::int64_t value) {
    std::vector<double>& values = table.column(name, Precision::integer).values;
    values.resize(first, kAbsent);
    values.resize(first + count, as_value(value));
  }

  void read_nodes_4() {
    read_blocks("nodes", [&](std::int64_t dimension, std::int64_t entity, std::int64_t parametric, std::size_t count) {
      Table& table = model_.vertex_data;
      for (std::size_t i = 0; i < count; ++i) add_tag(nodes_, "node");
      fill(table, "entity", table.rows, count, entity);
      fill(table, "entity, dimension", table.rows, count, dimension);
      for (std::size_t i = 0; i < count; ++i) {
        read_position();
        for (std::int64_t k = 0; parametric != 0 && k < dimension; ++k)
          table.set(fmt::format("parameter[{}]", k), Precision::float64, table.rows - 1, in_.real("a parameter"));
      }
    });
  }

  void read_corners(const GmshType& type) {
    for (std::size_t k = 0; k < type.nodes; ++k)
      model_.faces.corners.push_back(static_cast<std::int32_t>(place_of(nodes_, in_.tag("a node"), "node")));
    model_.faces.end_face();
    model_.cell_types.push_back(type.type);
  }

  /// Binary has a head for each run of elements of one type, and text has one in each line.
  void read_elements_2() {
    const std::size_t count = in_.count("elements");
    in_.start_data();
    std::array<std::vector<double>*, 2> columns{&model_.face_data.column("physical group", Precision::integer).values,
                                                &model_.face_data.column("entity", Precision::integer).values};
    GmshType type{};
    for (std::size_t i = 0, run = 0, tags = 0; i < count; ++i, --run) {
      if (!in_.is_binary()) add_tag(elements_, "element");
      if (run == 0) {
        type = gmsh_type(in_.integer("a type"));
        run = in_.is_binary() ? in_.count("elements") : 1;
        tags = in_.count("tags");
        if (run == 0 || run > count - i) in_.fail_here("a run of elements does not suit their count");
      }
      if (in_.is_binary()) add_tag(elements_, "element");
      for (std::size_t k = 0; k < 2; ++k) columns[k]->push_back(k < tags ? as_value(in_.integer("a tag")) : 0);
      std::vector<std::int64_t> more;
      while (more.size() + 2 < tags) more.push_back(in_.integer("a tag"));
      if (!more.empty())
        model_.face_data.set("partitions", Precision::label, model_.faces.size(), label_of(bytes_of(more)));
      read_corners(type);
    }
  }

  void read_elements_4() {
    read_blocks("elements", [&](std::int64_t dimension, std::int64_t entity, std::int64_t number, std::size_t count) {
      const GmshType type = gmsh_type(number);
      fill(model_.face_data, "physical group", model_.faces.size(), count, groups_[{dimension, entity}]);
      fill(model_.face_data, "entity", model_.faces.size(), count, entity);
      for (std::size_t i = 0; i < count; ++i) {
        add_tag(elements_, "element");
        read_corners(type);
      }
    });
  }

  /// Version 2 has it in text always.
  void read_periodic() {
    constexpr std::size_t kAffine = 16;
    if (!in_.is_version_2()) in_.start_data();
    Table& links = model_.other_data["periodic entities"];
    std::vector<std::int32_t> pairs;
    for (std::size_t left = in_.count("links"); left > 0; --left, ++links.rows) {
      for (const char* name : {"dimension", "entity", "master"})
        links.set(name, Precision::integer, links.rows, as_value(in_.integer("an entity")));
      const std::size_t affine = !in_.is_version_2() ? in_.count("values") : in_.take_word("Affine") ? kAffine : 0;
      if (affine > kAffine) in_.fail_here("a transform has more than 16 values");
      for (std::size_t k = 0; k < affine; ++k)
        links.set(fmt::format("transform[{}]", k), Precision::float64, links.rows, in_.real("a value"));
      for (std::size_t ends = 2 * in_.count("pairs"); ends > 0; --ends)
        pairs.push_back(static_cast<std::int32_t>(place_of(nodes_, in_.tag("a node"), "node")));
    }
    if (model_.other_data.contains("periodic nodes")) throw Unsupported("it has $Periodic twice");
    add_positions_of(model_.vertex_data, pairs, 2, model_.other_data["periodic nodes"]);
  }

  struct FieldHead {
    std::string name;
    std::size_t components;
    std::size_t rows;
  };

  FieldHead read_field_head() {
    std::string name = "field ";
    for (std::size_t k = 0, count = in_.count("strings"); k < count; ++k) {
      std::string text(in_.line());
      std::erase(text, '"');
      name += k == 0 ? text : "[" + text + "]";
    }
    std::vector<double> times(in_.count("reals"));
    for (double& time : times) time = in_.real("a time");
    const std::vector<std::int64_t> numbers = read_list("integers");
    if (numbers.size() < 3 || numbers[1] < 1 || numbers[1] > 10'000 || numbers[2] < 0)
      in_.fail_here("a field has no step, width and count");
    if (numbers[0] != 0) name += fmt::format("[step {}]", numbers[0]);
    Table& table = model_.other_data["times of the fields"];
    for (std::size_t k = 0; k < times.size(); ++k, ++table.rows) {
      table.set("name", Precision::label, table.rows, label_of(fmt::format("{} {}", name, k)));
      table.set("time", Precision::float64, table.rows, times[k]);
    }
    return {name, static_cast<std::size_t>(numbers[1]), static_cast<std::size_t>(numbers[2])};
  }

  void read_field(const std::string& section) {
    const FieldHead head = read_field_head();
    const bool on_nodes = section == "NodeData";
    const bool on_corners = section == "ElementNodeData";
    Table& table = on_nodes ? model_.vertex_data : on_corners ? model_.corner_data : model_.face_data;
    const std::size_t rows = on_nodes ? table.rows : on_corners ? model_.faces.corners.size() : model_.faces.size();
    std::vector<std::vector<double>*> columns;
    for (std::size_t k = 0; k < head.components; ++k) {
      columns.push_back(
          &table.column(head.components == 1 ? head.name : fmt::format("{}[{}]", head.name, k), Precision::float64)
               .values);
      source_.allowance().take(sizeof(double) * (rows - columns[k]->size()));
      columns[k]->resize(rows, kAbsent);
    }
    in_.start_data();
    for (std::size_t i = 0; i < head.rows; ++i) {
      const std::size_t place =
          place_of(on_nodes ? nodes_ : elements_, in_.integer("a tag"), on_nodes ? "node" : "element");
      const std::size_t first = on_corners ? model_.faces.start(place) : place;
      const std::size_t count = on_corners ? model_.faces[place].size() : 1;
      if (on_corners && in_.integer("a count") != static_cast<std::int64_t>(count))
        throw Unsupported("a field has another order than its elements");
      for (std::size_t k = 0; k < count * columns.size(); ++k) {
        double& value = (*columns[k % columns.size()])[first + k / columns.size()];
        const double before = std::exchange(value, in_.real("a value"));
        if (!std::isnan(before) && before != value)
          throw Unsupported(excerpt(head.name) + " has two values in one place");
      }
    }
  }

  const Source& source_;
  GmshInput in_;
  Model model_;
  GmshTags nodes_;
  GmshTags elements_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> groups_;  ///< Each entity's first.
};

}  // namespace

Model read_gmsh(Source& source) { return GmshReader(source).read(); }

}  // namespace ordito::formats
