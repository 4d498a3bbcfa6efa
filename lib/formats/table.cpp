#include "formats/table.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/gzip.hpp"
#include "formats/impostors.hpp"
#include "formats/npy.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

using Value = decltype(Content::value);

/// When a file's first bytes decide its format.
enum class Signature {
  never,
  if_unnamed,  ///< A mesh is expected, and the extension names none.
  over_name,   ///< A mesh is expected. A file that was saved under another mesh's extension is still read.
  always,
};

struct Format {
  std::vector<std::string_view> extensions;
  Promise promise;
  Value (*read)(Source&);
  Signature decides = Signature::never;
  std::string_view signature = {};
  bool starts_freely = false;  ///< Its own first bytes may be anything, so no other mesh's signature counts.
  SideFiles (*side_files)(const Source&) = nullptr;
};

template <auto kRead>
Value as_value(Source& source) {
  return Value(std::in_place_type<decltype(kRead(source))>, kRead(source));
}

Value read_any_obj(Source& source) {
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
  if (std::optional<Table> table = read_number_table(source.view(), text->comment)) return std::move(*table);
  text->lines_stand_alone = lines_stand_alone(source.view());
  return value;
}

template <auto kRead>
Value read_table(Source& source) {
  try {
    return kRead(source);
  } catch (const Unsupported&) {
    // A single column, or columns that spaces part.
    const bool has_cells = source.view().find_first_of(",;\t\"") != std::string_view::npos;
    return has_cells ? read_in_order<'#', ' '>(source) : read_records<'#', ' '>(source);
  }
}

// clang-format off
const std::array kFormats{
    Format{{".obj"}, Promise::mesh, read_any_obj},
    Format{{".ply"}, Promise::mesh, as_value<read_ply>, Signature::over_name, "ply"},
    Format{{".stl"}, Promise::mesh, as_value<read_stl>, Signature::if_unnamed, "solid", true},
    Format{{".off"}, Promise::mesh, as_value<read_off>, Signature::if_unnamed, "OFF"},
    Format{{".gltf"}, Promise::mesh, as_value<read_gltf>, Signature::never, "", false, gltf_side_files},
    Format{{".glb"}, Promise::mesh, as_value<read_gltf>, Signature::over_name, "glTF\x02", false, gltf_side_files},
    Format{{".npy"}, Promise::data, as_value<read_npy>, Signature::always, "\x93NUMPY"},
    Format{{".json"}, Promise::nothing, as_value<read_json>},
    Format{{".yaml", ".yml"}, Promise::nothing, as_value<read_yaml>},
    Format{{".csv"}, Promise::nothing, read_table<read_csv>},
    Format{{".tsv"}, Promise::nothing, read_table<read_tsv>},
    Format{{".txt", ".dat", ".xyz", ".pts"}, Promise::nothing, read_records<'#', ' '>},
    Format{{".log", ".out", ".jsonl", ".ndjson"}, Promise::nothing, read_records<>},
    Format{{".pcd", ".mtl", ".toml"}, Promise::nothing, read_in_order<'#', ' '>},
    Format{{".gcode"}, Promise::nothing, read_in_order<';'>},
};
// clang-format on
const Format kUnnamed{{}, Promise::nothing, read_records<>};
const Format kAnyOther{{}, Promise::nothing, read_in_order<>};

std::string description_of(const Value& value) {
  constexpr std::array kKinds{"bytes", "lines in order", "an array", "a table", "a mesh", "a tree", "named parts"};
  static_assert(kKinds.size() == std::variant_size_v<Value>);
  const Text* text = std::get_if<Text>(&value);
  return text != nullptr && text->lines_stand_alone ? "lines in any order" : kKinds[value.index()];
}

const Format& by_extension(const fs::path& path) {
  for (const Format& format : kFormats) {
    for (const std::string_view extension : format.extensions) {
      if (has_extension(path, extension)) return format;
    }
  }
  return path.has_extension() ? kAnyOther : kUnnamed;
}

const Format& recognise(const Source& source, bool mesh_expected) {
  const Format& named = by_extension(source.path());
  const std::string_view first = Scanner(without_bom(source.view().substr(0, 16))).word();
  for (const Format& format : kFormats) {
    const bool may_decide = named.promise == Promise::nothing
                                ? format.decides != Signature::never
                                : format.decides == Signature::over_name && !named.starts_freely;
    if (format.decides == Signature::always ? source.view().starts_with(format.signature)
                                            : mesh_expected && may_decide && first.starts_with(format.signature)) {
      return format;
    }
  }
  return named;
}

[[noreturn]] void refuse_as_no_mesh() {
  std::vector<std::string> extensions;
  for (const Format& format : kFormats) {
    if (format.promise == Promise::mesh)
      extensions.insert(extensions.end(), format.extensions.begin(), format.extensions.end());
  }
  fail("its format is unknown; meshes are read from {} and {} files",
       joined(std::span(extensions).first(extensions.size() - 1), ", "), extensions.back());
}

Value read_mesh(const Format& format, Source& source) {
  refuse_impostors(source.view());
  if (format.promise != Promise::mesh) refuse_as_no_mesh();
  try {
    Value value = format.read(source);
    auto& model = std::get<Model>(value);
    model.format = format.extensions[0].substr(1);
    model.corner_data.rows = model.faces.corners.size();
    return value;
  } catch (const Error& error) {
    if (is_wide_text(source.view())) fail("the file is UTF-16 or UTF-32 text; save it as UTF-8");
    throw;
  }
}

Value read_as(const Format& format, Source& source, bool mesh_expected) {
  try {
    return mesh_expected && format.promise != Promise::data ? read_mesh(format, source) : format.read(source);
  } catch (const Unsupported&) {
    return format.promise == Promise::nothing ? read_in_order<>(source) : Value(Opaque{});
  } catch (const TextError& error) {
    fail("line {}: {}", line_number(source.view(), error.position()), error.what());
  }
}

}  // namespace

bool has_extension(const fs::path& path, std::string_view extension) {
  const std::string name = lower_case(path.filename().string());
  return name.ends_with(extension) || name.ends_with(std::string(extension) + ".gz");
}

Promise promise_of(const fs::path& path) { return by_extension(path).promise; }

Bytes unpacked(const Bytes& bytes) { return is_gzip(bytes.view()) ? Bytes::owning(gunzip(bytes.view())) : bytes; }

bool is_plain_text(const fs::path& path) {
  const Format& format = by_extension(path);
  const std::array<Value (*)(Source&), 4> structured{as_value<read_json>, as_value<read_yaml>, read_table<read_csv>,
                                                     read_table<read_tsv>};
  return format.promise == Promise::nothing && std::ranges::count(structured, format.read) == 0;
}

bool has_side_files(const fs::path& path) { return by_extension(path).side_files != nullptr; }

SideFiles side_files(const Source& source) {
  return has_side_files(source.path()) ? by_extension(source.path()).side_files(source) : SideFiles{};
}

SideFiles side_files(const fs::path& path) {
  if (!has_side_files(path)) return {};
  return at_place(path, [&] { return side_files(Source(unpacked(Bytes(path)), path, Reading::geometry)); });
}

std::string content_digest(const fs::path& path) { return file_digest(path) + side_files(path).digest; }

Content read(Source source, const Source* partner) {
  const Source& other = partner != nullptr ? *partner : source;
  const bool mesh_expected = std::max(promise_of(source.path()), promise_of(other.path())) == Promise::mesh;
  const Format* format = &recognise(source, mesh_expected);
  if (const Format& theirs = recognise(other, false);
      !mesh_expected && format->promise == Promise::nothing && theirs.promise == Promise::data) {
    format = &theirs;
  }
  Content content{source.path(), source.bytes(), read_as(*format, source, mesh_expected)};
  content.read_as = description_of(content.value);
  return content;
}

Model read_model(Source source) {
  const Format& format = recognise(source, true);
  if (format.promise == Promise::data && source.view().starts_with(format.signature))
    fail("it is an array, not a mesh; give it to 'ordito scatter --values'");
  return std::get<Model>(read_as(format.promise == Promise::mesh ? format : kAnyOther, source, true));
}

}  // namespace ordito::formats
