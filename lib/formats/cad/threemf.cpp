// 3MF: the meshes that the build places, in millimetres. The package's other files are the content's members.
#include "base/digest.hpp"
#include "formats/archive/archive.hpp"
#include "formats/mesh/transform.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"
#include "formats/text/xml.hpp"

namespace ordito::formats {
namespace {

using Node = pugi::xml_node;

bool is_named(Node node, std::string_view name) { return local_name(node.name()) == name; }

Node child_of(Node parent, std::string_view name) {
  return parent.find_child([&](Node child) { return is_named(child, name); });
}

std::string_view attribute_of(Node node, std::string_view name) {
  return node.find_attribute([&](pugi::xml_attribute each) { return local_name(each.name()) == name; }).value();
}

template <class Read>
auto parsed(Node node, const char* name, const Read& read) {
  if (node.attribute(name).empty()) fail("a <{}> has no {}", local_name(node.name()), name);
  Scanner scanner(node.attribute(name).value());
  auto value = read(scanner);
  if (scanner.find_word() || !scanner.at_end())
    fail("{} of a <{}> has more than it should", name, local_name(node.name()));
  return value;
}

std::int64_t index_of(Node node, const char* name) {
  return parsed(node, name, [&](Scanner& scanner) { return scanner.integer(name); });
}

Transform transform_of(Node node) {
  if (node.attribute("transform").empty()) return {};
  const Tensor m = parsed(node, "transform", [](Scanner& scanner) {
    return read_numbers(scanner, Scalar::f64, {12}, "a transform's value");
  });
  return {{m[0], m[1], m[2]}, {m[3], m[4], m[5]}, {m[6], m[7], m[8]}, {m[9], m[10], m[11]}};
}

double millimetres_in(Node model) {
  static const std::map<std::string_view, double> kUnits{{"micron", 0.001}, {"millimeter", 1}, {"centimeter", 10},
                                                         {"inch", 25.4},    {"foot", 304.8},   {"meter", 1000}};
  const std::string_view unit = model.attribute("unit").as_string("millimeter");
  if (!kUnits.contains(unit)) fail("{} is not a unit", excerpt(unit));
  return kUnits.at(unit);
}

/// One of the package's files of XML.
struct ModelPart {
  pugi::xml_document document;
  std::map<std::int64_t, Node> objects;
  std::map<std::int64_t, std::vector<double>> properties;  ///< A label for each member of each group.
};

/// #a0b0c0 is #A0B0C0FF.
void spell_out_colours(Node property) {
  for (pugi::xml_attribute attribute : property.attributes()) {
    const std::string colour = lower_case(attribute.value());
    if (std::string_view(attribute.name()).ends_with("color") && colour.starts_with('#'))
      attribute.set_value((colour.size() == 7 ? colour + "ff" : colour).c_str());
  }
}

class PackageReader {
 public:
  explicit PackageReader(const Source& source) : source_(source), rest_(read_members(source)) {}

  Content read() {
    model_.triangles_only = true;
    if (source_.details()) add_position_columns(model_, Precision::decimal);
    const ModelPart& root = part(find_root());
    const double unit = millimetres_in(root.document.document_element());
    const Transform scale{{unit, 0, 0}, {0, unit, 0}, {0, 0, unit}};
    const Node build = child_of(root.document.document_element(), "build");
    note_others(build, {"UUID"}, {"item"});
    for (const bool is_counting : {true, false}) {
      for (const Node item : build.children()) {
        if (!is_named(item, "item")) continue;
        is_counting ? source_.allowance().take(cost_of(root, item, 0)) : place(root, item, scale, "");
      }
    }
    for (const auto& [name, each] : parts_) {
      for (const auto& [id, object] : each.objects) {
        if (!costs_.contains(object)) model_.facts["objects that the build does not place"] += xml_digest(object);
      }
    }
    std::erase_if(rest_, [](const auto& member) {
      return member.first.ends_with(".rels") || member.first == "[Content_Types].xml";
    });
    for (const auto& [name, member] : rest_) {
      if (lower_case(name).ends_with("model.config")) model_.numbered_by = "the slicer's settings";
    }
    model_.finish_tables();
    return {"", {}, std::move(model_), std::move(rest_)};
  }

 private:
  /// Names in a package have no case, and start with a slash where its members do not.
  [[nodiscard]] std::string member_named(std::string_view target) const {
    const std::string wanted = lower_case(percent_decoded(target.substr(target.starts_with('/') ? 1 : 0)));
    for (const auto& [name, member] : rest_) {
      if (lower_case(percent_decoded(name)) == wanted) return name;
    }
    return "";
  }

  /// The package calls its thumbnail metadata.
  std::string find_root() {
    const std::string relations = member_named("_rels/.rels");
    if (relations.empty()) fail("it is a zip archive but not 3MF: it has no _rels/.rels");
    const pugi::xml_document document = at_place(relations, [&] { return parse_xml(rest_[relations].bytes.view()); });
    std::string root;
    for (const Node relation : document.document_element().children()) {
      const std::string_view type = relation.attribute("Type").value();
      if (type.ends_with("/3dmodel")) root = relation.attribute("Target").value();
      if (type.ends_with("/metadata/thumbnail")) rest_.erase(member_named(relation.attribute("Target").value()));
    }
    if (root.empty()) fail("it is a zip archive but not 3MF: its relationships name no model");
    return root;
  }

  /// Puts the numbers among the attributes of an element, and of all in it, into a table for each kind of element.
  /// Gives a digest of the rest. A column of whole numbers may be of indices, so it is exact.
  std::string take_numbers_of(Node top, const std::string& title, bool is_geometry = true) {
    if (!source_.details()) return "";
    const auto take = [&](Node element) {
      const std::string kind = fmt::format("<{}>", printable(local_name(element.name())));
      const std::string name = kind == title ? kind : kind + " in " + title;
      Table* table = nullptr;
      for (pugi::xml_attribute attribute : element.attributes()) {
        const std::string_view text = trimmed(attribute.value());
        const std::optional<double> number = word_as_number(text);
        if (!number || !(std::abs(*number) < 0x1p53) || local_name(attribute.name()) == "name") continue;
        if (table == nullptr) {
          table = &model_.other_data[name];
          table->set("row number", Precision::integer, table->rows, static_cast<double>(table->rows));
          ++table->rows;
          if (!is_geometry) model_.not_geometry.insert(name);
        }
        const std::string column = printable(attribute.name());
        table->set(column, Precision::integer, table->rows - 1, *number);
        if (text.find_first_of(".eE") != std::string_view::npos)
          table->column(column, Precision::decimal).precision = Precision::decimal;
        source_.allowance().check(table->columns.size() * table->rows * sizeof(double));
        attribute.set_value("(a number)");
      }
      return false;
    };
    take(top);
    top.find_node(take);
    return xml_digest(top);
  }

  /// What is not understood is a fact, and may count on the order of vertices and triangles.
  void note_others(Node node, std::initializer_list<std::string_view> attributes,
                   std::initializer_list<std::string_view> children) {
    if (const std::string others = other_attributes(node, attributes); !others.empty())
      model_.facts[fmt::format("other attributes of <{}>", local_name(node.name()))] += others;
    for (const Node child : node.children()) {
      const std::string_view name = local_name(child.name());
      if (std::ranges::count(children, name) > 0 || name == "metadata" || name == "metadatagroup") continue;
      const std::string title = fmt::format("<{}>", printable(name));
      model_.facts[title] += take_numbers_of(child, title);
      model_.numbered_by = "the extensions that are not read";
      if (model_.warnings.empty()) model_.warnings.push_back(fmt::format("<{}> is not read", printable(name)));
    }
  }

  const ModelPart& part(std::string_view target) {
    const std::string key = lower_case(target.substr(target.starts_with('/') ? 1 : 0));
    if (parts_.contains(key)) return parts_[key];
    const std::string name = member_named(target);
    if (name.empty()) fail("the model {} is not in the package", excerpt(target));
    ModelPart& part = parts_[key];
    part.document = at_place(excerpt(name), [&] { return parse_xml(rest_[name].bytes.view()); });
    rest_.erase(name);
    const Node model = part.document.document_element();
    note_others(model, {"unit", "lang", "thumbnail", "requiredextensions", "recommendedextensions"},
                {"resources", "build"});
    if (parts_.size() > 1 && !model.attribute("unit").empty() && millimetres_in(model) != 1)
      model_.facts["units of other models"] += model.attribute("unit").value();
    for (const Node resource : child_of(model, "resources").children()) {
      if (is_named(resource, "object")) {
        if (!part.objects.emplace(index_of(resource, "id"), resource).second)
          fail("object {} is given twice", index_of(resource, "id"));
        continue;
      }
      // A group of properties, whose number means nothing unless another group refers to it.
      std::string all = other_attributes(resource, {"id", "UUID"});
      std::vector<double>& labels = part.properties[resource.attribute("id").as_llong()];
      const std::string head = digest(all);
      const std::string title = fmt::format("<{}>", printable(local_name(resource.name())));
      for (const Node member : resource.children()) {
        spell_out_colours(member);
        const std::string before = xml_digest(member);
        const std::string rest = take_numbers_of(member, title, is_named(resource, "slicestack"));
        // Its numbers are known by their row, so those who use it must count that too.
        labels.push_back(label_of(head + rest + (rest == before ? "" : std::to_string(numbered_properties_++))));
        all += rest;
      }
      model_.facts["materials"] += std::string(local_name(resource.name())) + digest(all);
      model_.not_geometry.insert("materials");
      if (is_named(resource, "slicestack")) model_.facts["slices"] += digest(all);
    }
    return part;
  }

  std::pair<const ModelPart*, Node> object_of(const ModelPart& owner, Node reference) {
    const std::string_view path = attribute_of(reference, "path");
    const ModelPart& home = path.empty() ? owner : part(path);
    const auto found = home.objects.find(index_of(reference, "objectid"));
    if (found == home.objects.end()) fail("there is no object {}", index_of(reference, "objectid"));
    return {&home, found->second};
  }

  /// The bytes that an item or a component takes once it is placed, so that too many copies are refused at once.
  std::size_t cost_of(const ModelPart& owner, Node reference, int depth) {
    constexpr int kDeepest = 200;
    constexpr std::size_t kOfObject = 256, kOfElement = 16, kHuge = std::size_t{1} << 50;
    if (depth > kDeepest) fail("its components hold themselves, or are nested past the limit of 200 levels");
    const auto [home, object] = object_of(owner, reference);
    if (costs_.contains(object)) return costs_[object];
    const Node mesh = child_of(object, "mesh");
    note_others(object, {"id", "name", "UUID", "thumbnail", "type", "pid", "pindex"}, {"mesh", "components"});
    note_others(mesh, {}, {"vertices", "triangles"});
    note_others(child_of(mesh, "vertices"), {}, {"vertex"});
    note_others(child_of(mesh, "triangles"), {}, {"triangle"});
    note_others(child_of(object, "components"), {}, {"component"});
    std::size_t cost = kOfObject;
    for (const Node list : mesh.children())
      cost += kOfElement * static_cast<std::size_t>(std::distance(list.begin(), list.end()));
    for (const Node component : child_of(object, "components").children()) {
      if (is_named(component, "component")) cost = std::min(cost + cost_of(*home, component, depth + 1), kHuge);
    }
    return costs_[object] = cost;
  }

  void place(const ModelPart& owner, Node reference, const Transform& outer, const std::string& outer_settings) {
    const auto [home, object] = object_of(owner, reference);
    const Transform transform = outer.after(transform_of(reference));
    const std::string_view type = object.attribute("type").as_string("model");
    std::string settings = outer_settings + other_attributes(reference, {"objectid", "transform", "path", "UUID"}) +
                           std::string(type == "model" ? "" : type);
    if (!settings.empty()) settings = digest(settings);
    for (const Node child : reference.children()) {
      if (!is_named(child, "metadatagroup")) model_.facts["extensions of items"] += xml_digest(child);
    }
    const std::size_t first_face = model_.faces.size();
    at_place(fmt::format("object {}", index_of(object, "id")),
             [&, home = home, object = object] { add_mesh(*home, object, transform); });
    for (std::size_t face = first_face; source_.details() && !settings.empty() && face < model_.faces.size(); ++face)
      model_.face_data.set("type or settings of the object", Precision::label, face, label_of(settings));
    if (source_.details()) model_.groups.resize(model_.faces.size(), static_cast<std::uint32_t>(first_face));
    for (const Node component : child_of(object, "components").children()) {
      if (is_named(component, "component")) place(*home, component, transform, settings);
    }
  }

  void add_vertex(Node vertex, const Transform& transform) {
    const auto coordinate = [&](const char* name) {
      return parsed(vertex, name, [&](Scanner& text) {
        return source_.details() ? text.real<double>(name)
               : source_.wide()  ? text.coordinate<double>()
                                 : text.coordinate();
      });
    };
    Vector p{coordinate("x"), coordinate("y"), coordinate("z")};
    if (!transform.is_identity()) p = transform.point(p);
    for (std::size_t axis = 0; const double x : {p.x, p.y, p.z}) {
      if (source_.details()) {
        model_.vertex_data.columns[axis++].values.push_back(x);
      } else if (!model_.add_coordinate(x, source_.wide())) {
        fail("a coordinate {}", coordinate_fault(x));
      }
    }
    if (const std::string others = source_.details() ? other_attributes(vertex, {"x", "y", "z"}) : ""; !others.empty())
      model_.vertex_data.set("other attributes", Precision::label, model_.vertex_data.rows, label_of(others));
    check_limit(++model_.vertex_data.rows, "vertices");
  }

  /// A corner without a property has the first one's, and a triangle without any has the object's.
  static double property_of(const ModelPart& home, Node object, Node triangle, std::size_t corner) {
    const char* name = std::array{"p1", "p2", "p3"}[corner];
    if (triangle.attribute(name).empty()) name = "p1";
    const bool is_own = !triangle.attribute("p1").empty();
    const Node grouped = is_own && !triangle.attribute("pid").empty() ? triangle : object;
    if (grouped.attribute("pid").empty()) return kAbsent;
    const std::int64_t id = index_of(grouped, "pid");
    const std::int64_t index = is_own ? index_of(triangle, name) : object.attribute("pindex").as_llong();
    const auto group = home.properties.find(id);
    const bool exists = group != home.properties.end() && index >= 0 && index < std::ssize(group->second);
    return exists ? group->second[static_cast<std::size_t>(index)] : label_of(fmt::format("{} {}", id, index));
  }

  void add_mesh(const ModelPart& home, Node object, const Transform& transform) {
    const Node mesh = child_of(object, "mesh");
    const std::size_t first = model_.vertex_data.rows;
    for (const Node vertex : child_of(mesh, "vertices").children()) {
      if (is_named(vertex, "vertex")) add_vertex(vertex, transform);
    }
    const std::size_t count = model_.vertex_data.rows - first;
    // A mirror image must not be inside out.
    const std::array<std::size_t, 3> order{0, transform.mirrors() ? 2U : 1U, transform.mirrors() ? 1U : 2U};
    std::vector<std::int32_t>& corners = model_.faces.corners;
    for (const Node triangle : child_of(mesh, "triangles").children()) {
      if (!is_named(triangle, "triangle")) continue;
      // Slicers paint parts of a triangle, counted from its first corner.
      if (const std::string paint =
              source_.details() ? other_attributes(triangle, {"v1", "v2", "v3", "pid", "p1", "p2", "p3"}) : "";
          !paint.empty())
        model_.corner_data.set("other attributes", Precision::label, corners.size(), label_of(paint));
      for (const std::size_t k : order) {
        const auto index = static_cast<std::size_t>(index_of(triangle, std::array{"v1", "v2", "v3"}[k]));
        if (index >= count)
          fail("vertex {} is out of range: it has {}", static_cast<std::int64_t>(index),
               counted(count, "vertex", "vertices"));
        if (const double label = source_.details() ? property_of(home, object, triangle, k) : kAbsent;
            !std::isnan(label))
          model_.corner_data.set("material", Precision::label, corners.size(), label);
        corners.push_back(static_cast<std::int32_t>(first + index));
      }
      model_.faces.end_face();
      check_limit(model_.faces.size(), "triangles");
    }
  }

  const Source& source_;
  Folder rest_;
  std::map<std::string, ModelPart> parts_;
  std::map<Node, std::size_t> costs_;
  Model model_;
  std::size_t numbered_properties_ = 0;
};

}  // namespace

Content read_3mf(Source& source) { return PackageReader(source).read(); }

}  // namespace ordito::formats
