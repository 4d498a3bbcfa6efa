#include "formats/mesh/gltf_file.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/archive/codecs.hpp"
#include "formats/mesh/gltf_packing.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;

/// Sizes up to this can be added and multiplied by a stride without overflow.
constexpr std::size_t kLargestSize = std::size_t{1} << 48;

constexpr const char* kDraco = "KHR_draco_mesh_compression";
constexpr const char* kMeshopt = "EXT_meshopt_compression";

std::size_t size_from(const json& value, const char* name) {
  const double size = value.is_number() ? value.get<double>() : -1;
  if (size < 0 || size > kLargestSize || size != std::floor(size)) {
    fail("{} is {}, which is not a size or an index", name, excerpt(json_text(value)));
  }
  return static_cast<std::size_t>(size);
}

std::size_t size_at(const json& object, const char* name) { return size_from(object.at(name), name); }
std::size_t size_or_zero(const json& object, const char* name) {
  return object.contains(name) ? size_at(object, name) : 0;
}

/// Gives the JSON chunk of a GLB, and its binary chunk if it has one. Any other bytes are added to `rest`.
std::pair<std::string_view, std::string_view> split_glb(std::string_view bytes, std::string& rest) {
  constexpr std::size_t kHeaderBytes = 12;
  if (bytes.size() < kHeaderBytes) fail("the file is truncated: it ends in the GLB header");
  if (const auto version = load<std::uint32_t>(&bytes[4]); version != 2)
    fail("GLB version {} is not read, only 2", version);
  const std::size_t length = load<std::uint32_t>(&bytes[8]);
  if (length > bytes.size())
    fail("the file is truncated: its header declares {} bytes, and it has {}", length, bytes.size());
  std::map<std::string_view, std::string_view> chunks;
  constexpr std::string_view kBinary("BIN\0", 4);
  std::size_t at = kHeaderBytes;
  while (at + 8 <= length) {
    const std::size_t size = load<std::uint32_t>(&bytes[at]);
    if (size > length - at - 8) fail("the file is truncated: the chunk at byte {} runs past its end", at);
    const std::string_view type = bytes.substr(at + 4, 4);
    if ((type != "JSON" && type != kBinary) || !chunks.try_emplace(type, bytes.substr(at + 8, size)).second)
      rest += digest(bytes.substr(at, 8 + size));
    at += 8 + size;
  }
  if (bytes.find_first_not_of('\0', at) != std::string_view::npos) rest += digest(bytes.substr(at));
  if (!chunks.contains("JSON")) fail("the GLB has no JSON chunk");
  return {chunks["JSON"], chunks[kBinary]};
}

void check_version_and_extensions(const json& root) {
  const json& version = optional_member(optional_member(root, "asset"), "version");
  if (version.is_null()) fail("it is JSON but not glTF 2.0: it has no asset.version");
  const std::string number = version.is_string() ? version.get<std::string>() : json_text(version);
  if (!number.starts_with("2")) fail("glTF version {} is not read, only 2.0", excerpt(number));
  for (const std::string name : optional_member(root, "extensionsRequired")) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool understood =
        name == "KHR_mesh_quantization" || name == "EXT_mesh_gpu_instancing" || name == kDraco || name == kMeshopt;
    if (!understood && !has("_material") && !has("_texture") && !has("_light") && !has("_technique")) {
      fail("it requires the extension {}, which is not read; export it without", excerpt(name));
    }
  }
}

Scalar component_type(const json& description) {
  static const std::map<std::size_t, Scalar> kTypes{{5120, Scalar::i8},  {5121, Scalar::u8},  {5122, Scalar::i16},
                                                    {5123, Scalar::u16}, {5125, Scalar::u32}, {5126, Scalar::f32}};
  const std::size_t code = size_at(description, "componentType");
  if (!kTypes.contains(code)) fail("{} is not a component type", code);
  return kTypes.at(code);
}

std::size_t width_of(const std::string& type) {
  static const std::map<std::string, std::size_t> kWidths{{"SCALAR", 1}, {"VEC2", 2}, {"VEC3", 3}, {"VEC4", 4},
                                                          {"MAT2", 4},   {"MAT3", 9}, {"MAT4", 16}};
  if (!kWidths.contains(type)) fail("{} is not an accessor type", excerpt(type));
  return kWidths.at(type);
}

/// Null if the object has none of that name.
json take_extension(json& object, const char* name) {
  if (!optional_member(object, "extensions").contains(name)) return nullptr;
  json taken = std::move(object["extensions"][name]);
  object["extensions"].erase(name);
  return taken;
}

}  // namespace

const json& optional_member(const json& object, const char* name) {
  static const json kNothing;
  return object.contains(name) ? object[name] : kNothing;
}

GltfFile::GltfFile(const Source& source) : source_(source) {
  std::string_view text = source.view();
  if (text.starts_with("glTF")) std::tie(text, binary_chunk_) = split_glb(text, other_chunks_);
  root_ = parse_json<json>(text);
  check_version_and_extensions(root_);
  take_out_compressions();
}

/// How the data is packed is metadata, so the rest of the reader sees a file without these extensions.
void GltfFile::take_out_compressions() {
  const auto size_of_list = [](const json& owner, const char* list) { return optional_member(owner, list).size(); };
  for (std::size_t i = 0; i < size_of_list(root_, "buffers"); ++i) take_extension(root_["buffers"].at(i), kMeshopt);
  for (std::size_t i = 0; i < size_of_list(root_, "bufferViews"); ++i) {
    if (json packing = take_extension(root_["bufferViews"].at(i), kMeshopt); !packing.is_null())
      meshopt_views_[i] = std::move(packing);
  }
  for (std::size_t i = 0; i < size_of_list(root_, "meshes"); ++i) {
    for (std::size_t k = 0; k < size_of_list(root_["meshes"].at(i), "primitives"); ++k) {
      json& primitive = root_["meshes"][i]["primitives"].at(k);
      const json packing = take_extension(primitive, kDraco);
      if (packing.is_null()) continue;
      const std::size_t view = size_at(packing, "bufferView");
      for (const auto& [name, id] : packing.at("attributes").items())
        draco_places_[size_from(primitive.at("attributes").at(name), "an index")] = {view, size_from(id, "an id")};
      if (!primitive.contains("indices")) {
        primitive["indices"] = root_["accessors"].size();
        root_["accessors"].push_back({{"count", 0}, {"type", "SCALAR"}, {"componentType", 5125}});
      }
      primitive.erase("mode");  // Draco gives triangles, whatever it was given.
      draco_places_[size_from(primitive["indices"], "an index")] = {view, std::nullopt};
    }
  }
}

const json& GltfFile::entry(const char* list, const json& index) const {
  const json& entries = optional_member(root_, list);
  const std::size_t i = size_from(index, "an index");
  if (i >= entries.size()) fail("index {} is out of range: the file has {} {}", i, entries.size(), list);
  return entries.at(i);
}

std::vector<std::size_t> GltfFile::root_nodes() const {
  const json& nodes = optional_member(root_, "nodes");
  std::set<const json*> children;
  for (const json& node : nodes) {
    for (const json& child : optional_member(node, "children")) children.insert(&entry("nodes", child));
  }
  std::vector<std::size_t> roots;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!children.contains(&nodes.at(i))) roots.push_back(i);
  }
  return roots;
}

bool GltfFile::has_file(const std::string& uri) const {
  return !uri.starts_with("data:") && source_.has_beside(percent_decoded(uri));
}

Bytes GltfFile::resource(const std::string& uri) const {
  if (uri.starts_with("data:")) {
    const std::size_t comma = uri.find(";base64,");
    if (comma == std::string::npos) fail("a data URI is not in base64");
    return Bytes::owning(from_base64(std::string_view(uri).substr(comma + 8), "a data URI"));
  }
  if (uri.find("://") != std::string::npos) fail("{} is not a local file, and nothing is downloaded", excerpt(uri));
  return source_.beside(percent_decoded(uri)).bytes();
}

std::string_view GltfFile::buffer(const json& index) {
  const json& description = entry("buffers", index);
  if (!description.contains("uri")) return binary_chunk_;
  const auto number = index.get<std::size_t>();
  if (!buffers_.contains(number)) buffers_.emplace(number, resource(description["uri"]));
  const std::string_view bytes = buffers_.at(number).view();
  if (bytes.starts_with("version https://git-lfs")) fail("buffer {} is a Git LFS pointer; run 'git lfs pull'", number);
  return bytes;
}

std::string_view GltfFile::buffer_view(const json& index) {
  const json& view = entry("bufferViews", index);
  const auto number = index.get<std::size_t>();
  viewed_.insert(number);
  if (!meshopt_views_.contains(number)) return stretch_of(view);
  if (!decoded_views_.contains(number)) {
    const json& packing = meshopt_views_[number];
    const MeshoptView layout{size_at(packing, "count"), size_at(packing, "byteStride"), packing.at("mode"),
                             packing.value("filter", "NONE")};
    decoded_views_.emplace(number, decode_meshopt(stretch_of(packing), layout, source_.allowance()));
  }
  return decoded_views_[number];
}

std::string_view GltfFile::stretch_of(const json& view) {
  const std::string_view bytes = buffer(view.at("buffer"));
  const std::size_t offset = size_or_zero(view, "byteOffset");
  const std::size_t length = size_at(view, "byteLength");
  if (offset + length > bytes.size()) {
    fail("buffer {} is truncated: it has {} bytes, and a view ends at {}", json_text(view["buffer"]), bytes.size(),
         offset + length);
  }
  return bytes.substr(offset, length);
}

std::size_t GltfFile::rows(const json& index) const { return size_at(entry("accessors", index), "count"); }

bool GltfFile::has_data(const json& index) const {
  const json& description = entry("accessors", index);
  return description.contains("bufferView") || description.contains("sparse") ||
         draco_places_.contains(index.get<std::size_t>());
}

/// Reads `into.rows` rows from where the bufferView and byteOffset of `place` say.
void GltfFile::read_rows(const json& place, Scalar type, Accessor& into) {
  const std::string_view bytes = buffer_view(place.at("bufferView"));
  const std::size_t row_bytes = into.width * size_of(type);
  std::size_t stride = size_or_zero(entry("bufferViews", place["bufferView"]), "byteStride");
  if (stride == 0) stride = row_bytes;
  if (stride < row_bytes || stride > 4096) fail("a byteStride of {} does not suit rows of {} bytes", stride, row_bytes);
  const std::size_t offset = size_or_zero(place, "byteOffset");
  if (into.rows > 0 && offset + (into.rows - 1) * stride + row_bytes > bytes.size()) {
    fail("its {} rows run past the end of its view of {} bytes: the data is truncated", into.rows, bytes.size());
  }
  into.values.resize(into.rows * into.width);
  for (std::size_t row = 0; row < into.rows; ++row) {
    for (std::size_t k = 0; k < into.width; ++k) {
      into.values[row * into.width + k] = load(type, &bytes[offset + row * stride + k * size_of(type)]);
    }
  }
}

/// The counts are Draco's own: its encoder may split or merge points.
Accessor GltfFile::read_draco(const DracoPlace& place) {
  if (!last_draco_.second || last_draco_.first != place.view)
    last_draco_ = {place.view, std::make_shared<DracoMesh>(decode_draco(buffer_view(place.view), source_.allowance()))};
  const DracoMesh& mesh = *last_draco_.second;
  if (!place.attribute) return mesh.corners;
  if (!mesh.attributes.contains(*place.attribute)) fail("its Draco data has no attribute {}", *place.attribute);
  return mesh.attributes.at(*place.attribute);
}

Accessor GltfFile::read_accessor(std::size_t number, const json& description) {
  constexpr std::size_t kMostImpliedZeros = std::size_t{1} << 26;
  const Scalar type = component_type(description);
  Accessor result{size_at(description, "count"), width_of(description.at("type")), precision_of(type), {}};
  if (const auto place = draco_places_.find(number); place != draco_places_.end()) {
    result = read_draco(place->second);
  } else if (description.contains("bufferView")) {
    read_rows(description, type, result);
  } else {
    if (result.rows * result.width > kMostImpliedZeros) fail("it declares {} rows and has no data", result.rows);
    result.values.resize(result.rows * result.width);
  }
  if (const json& sparse = optional_member(description, "sparse"); !sparse.is_null()) {
    Accessor places{size_at(sparse, "count"), 1, Precision::integer, {}};
    Accessor changes{places.rows, result.width, result.precision, {}};
    read_rows(sparse.at("indices"), component_type(sparse["indices"]), places);
    read_rows(sparse.at("values"), type, changes);
    for (std::size_t i = 0; i < places.rows; ++i) {
      const double row = places.values[i];
      if (!(row >= 0 && row < static_cast<double>(result.rows))) fail("sparse index {} is out of range", row);
      std::copy_n(&changes.values[i * result.width], result.width,
                  &result.values[static_cast<std::size_t>(row) * result.width]);
    }
  }
  if (type != Scalar::f32 && description.value("normalized", false)) {
    const bool is_signed = type == Scalar::i8 || type == Scalar::i16;
    const double most = std::ldexp(1, static_cast<int>(8 * size_of(type)) - (is_signed ? 1 : 0)) - 1;
    for (double& value : result.values) value = std::max(value / most, -1.0);
    result.precision = Precision::float32;
  }
  return result;
}

Accessor GltfFile::accessor(const json& index) {
  const json& description = entry("accessors", index);
  const auto number = index.get<std::size_t>();
  read_.insert(number);
  return at_place("accessor " + json_text(index), [&] { return read_accessor(number, description); });
}

}  // namespace ordito::formats
