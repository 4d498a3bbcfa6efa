// What a glTF file holds beside the default scene's geometry. A change there must not pass as metadata.
#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/mesh/gltf_file.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;

/// Drops names and extras, and spells every number one way.
json without_metadata(json value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_object()) {
    value.erase("name");
    value.erase("extras");
  }
  if (value.is_structured()) {
    for (json& member : value) member = without_metadata(std::move(member));
  }
  return value;
}

/// An image that is missing is known by its address alone.
std::string resource_digest(const GltfFile& file, const std::string& uri) {
  try {
    return digest(file.resource(uri).view());
  } catch (const Error&) {
    if (file.has_file(uri)) throw;
    return uri;
  }
}

void add_fact(Model& model, const std::string& name, const json& value) {
  if (!value.empty()) model.facts[name] += json_text(without_metadata(value));
}

/// Adds the members of an object that are not among those that we read.
void add_unknown(Model& model, const json& object, std::initializer_list<const char*> known) {
  json rest = json::object();
  for (auto member = object.begin(); object.is_object() && member != object.end(); ++member) {
    if (std::ranges::count(known, member.key()) == 0 && !member->empty()) rest[member.key()] = *member;
  }
  add_fact(model, "keys that are not read", without_metadata(std::move(rest)));
}

void add_unknown_keys(const json& root, Model& model) {
  const auto add = [&](const json& owner, const char* list, std::initializer_list<const char*> known) {
    for (const json& item : optional_member(owner, list)) add_unknown(model, item, known);
  };
  add_unknown(
      model, root,
      {"accessors", "animations", "asset", "buffers", "bufferViews", "cameras", "extensions", "extensionsRequired",
       "extensionsUsed", "images", "materials", "meshes", "nodes", "samplers", "scene", "scenes", "skins", "textures"});
  add(root, "accessors",
      {"bufferView", "byteOffset", "componentType", "count", "max", "min", "normalized", "sparse", "type"});
  add(root, "buffers", {"byteLength", "uri"});
  add(root, "bufferViews", {"buffer", "byteLength", "byteOffset", "byteStride", "target"});
  add(root, "images", {"bufferView", "mimeType", "uri"});
  add(root, "meshes", {"primitives", "weights"});
  add(root, "nodes",
      {"camera", "children", "extensions", "matrix", "mesh", "rotation", "scale", "skin", "translation", "weights"});
  add(root, "scenes", {"nodes"});
  for (const json& mesh : optional_member(root, "meshes"))
    add(mesh, "primitives", {"attributes", "extensions", "indices", "material", "mode", "targets"});
}

void add_scene_facts(const json& root, const std::set<std::size_t>& placed_meshes, Model& model) {
  const json& meshes = optional_member(root, "meshes");
  for (std::size_t i = 0; i < meshes.size(); ++i) {
    const json& mesh = meshes.at(i);
    if (!placed_meshes.contains(i)) add_fact(model, "meshes outside the default scene", mesh);
    add_fact(model, "morph weights", optional_member(mesh, "weights"));
    for (const json& primitive : optional_member(mesh, "primitives")) {
      add_fact(model, "morph targets", optional_member(primitive, "targets"));
      add_fact(model, "extensions of primitives", optional_member(primitive, "extensions"));
      const int mode = primitive.value("mode", 4);
      if (mode > 0 && mode < 4) add_fact(model, "lines", primitive);
      if (mode < 4 && (mode > 0 || primitive.contains("indices"))) model.numbered_by = "lines or points";
      if (primitive.contains("targets")) model.numbered_by = "morph targets";
    }
  }
  // Where nodes do more than place the meshes that were read, all of them count.
  const json& nodes = optional_member(root, "nodes");
  const bool only_place_meshes = std::none_of(nodes.begin(), nodes.end(), [](const json& node) {
    return node.contains("camera") || node.contains("skin") || node.contains("weights") || node.contains("extensions");
  });
  if (!only_place_meshes || root.contains("animations") || optional_member(root, "scenes").size() > 1) {
    add_fact(model, "nodes", nodes);
    add_fact(model, "scenes", optional_member(root, "scenes"));
  }
}

}  // namespace

double gltf_material_label(const GltfFile& file, const json& index) {
  return label_of(json_text(without_metadata(file.entry("materials", index))));
}

void add_gltf_remainder(GltfFile& file, const std::set<std::size_t>& placed_meshes, Model& model) {
  const json& root = file.root();
  for (const char* name : {"textures", "samplers", "animations", "skins", "cameras", "extensions"}) {
    add_fact(model, name, optional_member(root, name));
  }
  add_scene_facts(root, placed_meshes, model);
  add_unknown_keys(root, model);
  if (!file.other_chunks().empty()) model.facts["other chunks"] = file.other_chunks();

  std::multiset<std::string> materials;
  for (const json& material : optional_member(root, "materials"))
    materials.insert(json_text(without_metadata(material)));
  add_fact(model, "materials", materials);
  model.not_geometry = {"materials", "materials of lines", "textures", "samplers", "images"};
  for (const json& image : optional_member(root, "images")) {
    model.facts["images"] +=
        image.contains("uri") ? resource_digest(file, image["uri"]) : digest(file.buffer_view(image.at("bufferView")));
  }
  std::size_t unread = 0;
  for (std::size_t i = 0; i < optional_member(root, "accessors").size(); ++i) {
    if (file.was_read(i)) continue;
    const Accessor accessor = file.accessor(i);
    Table& table = model.other_data[fmt::format("other accessor {}", ++unread)];
    for (std::size_t k = 0; k < accessor.values.size(); ++k) {
      const std::size_t row = k / accessor.width;
      table.set("row", Precision::integer, row, static_cast<double>(row));
      table.set(fmt::format("component {}", k % accessor.width), accessor.precision, row, accessor.values[k]);
    }
    table.finish(accessor.rows);
  }
  for (std::size_t i = 0; i < optional_member(root, "bufferViews").size(); ++i) {
    if (!file.was_viewed(i)) model.facts["buffer views that no accessor or image uses"] += digest(file.buffer_view(i));
  }
}

std::vector<Reference> gltf_references(const Source& source) {
  if (source.view().find("\"uri\"") == std::string_view::npos) return {};
  try {
    const GltfFile file(source);
    std::vector<Reference> references;
    for (const std::string list : {"buffers", "images"}) {
      for (const json& item : optional_member(file.root(), list.c_str())) {
        const std::string uri = item.value("uri", "data:");
        if (uri.starts_with("data:")) continue;
        const bool is_needed = list == "buffers" || file.has_file(uri);
        if (is_needed) static_cast<void>(file.resource(uri));  // It has the better words for an address on the web.
        references.push_back({is_needed ? percent_decoded(uri) : uri, is_needed});
      }
    }
    return references;
  } catch (const json::exception& error) {
    fail("not valid glTF: {}", json_fault(error));
  }
}

}  // namespace ordito::formats
