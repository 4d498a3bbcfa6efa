#include "formats/gltf_file.hpp"

#include <yaml-cpp/binary.h>

#include <charconv>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace ordito::formats {
namespace {

using nlohmann::json;

/// Sizes up to this can be added and multiplied by a stride without overflow.
constexpr std::size_t kLargestSize = std::size_t{1} << 48;

std::size_t size_from(const json& value, const char* name) {
  const double size = value.is_number() ? value.get<double>() : -1;
  if (size < 0 || size > kLargestSize || size != std::floor(size)) {
    fail("{} is {}, which is not a size or an index", name, excerpt(value.dump()));
  }
  return static_cast<std::size_t>(size);
}

std::size_t size_member(const json& object, const char* name, std::size_t otherwise) {
  return object.contains(name) ? size_from(object[name], name) : otherwise;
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
  const std::string number = version.is_string() ? version.get<std::string>() : version.dump();
  if (!number.starts_with("2")) fail("glTF version {} is not read, only 2.0", excerpt(number));
  for (const std::string name : optional_member(root, "extensionsRequired")) {
    if (name == "KHR_draco_mesh_compression") fail("it uses Draco compression, which is not read; export it without");
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    const bool understood = name == "KHR_mesh_quantization" || name == "EXT_mesh_gpu_instancing";
    if (!understood && !has("_material") && !has("_texture") && !has("_light") && !has("_technique")) {
      fail("it requires the extension {}, which is not read; export it without", excerpt(name));
    }
  }
}

std::string percent_decoded(std::string_view uri) {
  std::string path;
  for (std::size_t i = 0; i < uri.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = uri.data() + i + 1;
    const bool escape =
        uri[i] == '%' && i + 2 < uri.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escape ? static_cast<char>(byte) : uri[i];
    if (escape) i += 2;
  }
  return path;
}

Scalar component_type(const json& description) {
  static const std::map<std::size_t, Scalar> kTypes{{5120, Scalar::i8},  {5121, Scalar::u8},  {5122, Scalar::i16},
                                                    {5123, Scalar::u16}, {5125, Scalar::u32}, {5126, Scalar::f32}};
  const std::size_t code = size_from(description.at("componentType"), "componentType");
  if (!kTypes.contains(code)) fail("{} is not a component type", code);
  return kTypes.at(code);
}

std::size_t width_of(const std::string& type) {
  static const std::map<std::string, std::size_t> kWidths{{"SCALAR", 1}, {"VEC2", 2}, {"VEC3", 3}, {"VEC4", 4},
                                                          {"MAT2", 4},   {"MAT3", 9}, {"MAT4", 16}};
  if (!kWidths.contains(type)) fail("{} is not an accessor type", excerpt(type));
  return kWidths.at(type);
}

}  // namespace

const json& optional_member(const json& object, const char* name) {
  static const json kNothing;
  return object.contains(name) ? object[name] : kNothing;
}

GltfFile::GltfFile(const Source& source) : folder_(source.path().parent_path()) {
  std::string_view text = source.view();
  if (text.starts_with("glTF")) std::tie(text, binary_chunk_) = split_glb(text, other_chunks_);
  root_ = parse_json<json>(text);
  check_version_and_extensions(root_);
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

std::string GltfFile::name_of(const std::string& uri) const {
  std::string name = percent_decoded(uri);
  if (!is_present(folder_ / name)) std::ranges::replace(name, '\\', '/');  // Exporters on Windows write their own.
  return name;
}

Bytes GltfFile::resource(const std::string& uri) const {
  if (uri.starts_with("data:")) {
    const std::size_t comma = uri.find(";base64,");
    if (comma == std::string::npos) fail("a data URI is not in base64");
    std::string encoded = uri.substr(comma + 8);
    encoded.append((4 - encoded.size() % 4) % 4, '=');
    const bool ascii = std::none_of(encoded.begin(), encoded.end(), [](char c) { return (c & 0x80) != 0; });
    const std::vector<unsigned char> bytes = ascii ? YAML::DecodeBase64(encoded) : std::vector<unsigned char>{};
    if (bytes.empty() && !encoded.empty()) fail("a data URI is not valid base64");
    return Bytes::owning(std::string(bytes_of(bytes)));
  }
  if (uri.find("://") != std::string::npos) fail("{} is not a local file, and nothing is downloaded", excerpt(uri));
  const std::string name = name_of(uri);
  return at_place(excerpt(name, 200), [&] {
    std::error_code ignored;
    if (fs::is_fifo(folder_ / name, ignored)) fail("this is a pipe, not a file");
    return Bytes(folder_ / name);
  });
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
  viewed_.insert(index.get<std::size_t>());
  const std::string_view bytes = buffer(view.at("buffer"));
  const std::size_t offset = size_member(view, "byteOffset", 0);
  const std::size_t length = size_from(view.at("byteLength"), "byteLength");
  if (offset + length > bytes.size()) {
    fail("buffer {} is truncated: it has {} bytes, and a view ends at {}", view["buffer"].dump(), bytes.size(),
         offset + length);
  }
  return bytes.substr(offset, length);
}

std::size_t GltfFile::rows(const json& index) const {
  return size_from(entry("accessors", index).at("count"), "count");
}

/// Reads `into.rows` rows from where the bufferView and byteOffset of `place` say.
void GltfFile::read_rows(const json& place, Scalar type, Accessor& into) {
  const std::string_view bytes = buffer_view(place.at("bufferView"));
  const std::size_t row_bytes = into.width * size_of(type);
  std::size_t stride = size_member(entry("bufferViews", place["bufferView"]), "byteStride", 0);
  if (stride == 0) stride = row_bytes;
  if (stride < row_bytes || stride > 4096) fail("a byteStride of {} does not suit rows of {} bytes", stride, row_bytes);
  const std::size_t offset = size_member(place, "byteOffset", 0);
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

Accessor GltfFile::read_accessor(const json& description) {
  constexpr std::size_t kMostImpliedZeros = std::size_t{1} << 26;
  const Scalar type = component_type(description);
  Accessor result{
      size_from(description.at("count"), "count"), width_of(description.at("type")), precision_of(type), {}};
  if (description.contains("bufferView")) {
    read_rows(description, type, result);
  } else {
    if (result.rows * result.width > kMostImpliedZeros) fail("it declares {} rows and has no data", result.rows);
    result.values.resize(result.rows * result.width);
  }
  if (const json& sparse = optional_member(description, "sparse"); !sparse.is_null()) {
    Accessor places{size_from(sparse.at("count"), "count"), 1, Precision::integer, {}};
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
  read_.insert(index.get<std::size_t>());
  return at_place("accessor " + index.dump(), [&] { return read_accessor(description); });
}

}  // namespace ordito::formats
