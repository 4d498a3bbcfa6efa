#include "formats/table.hpp"

#include "base/text.hpp"
#include "formats/archive/archive.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"
#include "formats/text/times.hpp"
#include "formats/wrong_content.hpp"

namespace ordito::formats {
namespace {

std::string description_of(const Value& value) {
  constexpr std::array kKinds{"bytes",  "lines in order",      "an array", "a table", "a mesh", "a tree", "named parts",
                              "pixels", "a graph of entities", "a folder"};
  static_assert(kKinds.size() == std::variant_size_v<Value>);
  const Text* text = std::get_if<Text>(&value);
  if (const Model* model = model_in(value); model != nullptr && model->faces.size() == 0) return "a point cloud";
  return text != nullptr && text->lines_stand_alone ? "lines in any order" : kKinds[value.index()];
}

/// In lower case, and without the extension of a compression.
std::string plain_name(const fs::path& path) {
  std::string name = lower_case(path.filename().string());
  for (const std::string_view packing : {".gz", ".xz", ".bz2", ".zst", ".lz4"}) {
    if (name.ends_with(packing)) return name.substr(0, name.size() - packing.size());
  }
  return name;
}

const Format& by_extension(const fs::path& path) {
  const std::string name = plain_name(path);
  for (const Format& format : known_formats()) {
    for (const std::string_view extension : format.extensions) {
      if (name.ends_with(extension)) return format;
    }
  }
  return other_format(path.has_extension());
}

const Format& recognise(const Source& source, bool mesh_expected) {
  const Format& named = by_extension(source.path());
  if (named.strictness == Strictness::result && named.starts(source.view())) return named;
  const bool is_free = named.strictness < Strictness::data;
  for (const Format& format : known_formats()) {
    const bool may_decide = format.decides == Signature::always ||
                            (format.decides == Signature::unless_mesh && is_free) ||
                            (format.decides == Signature::if_unnamed && mesh_expected && is_free) ||
                            (format.decides == Signature::over_name && mesh_expected && !named.starts_freely);
    if (may_decide && format.starts(source.view())) return format;
  }
  return named;
}

[[noreturn]] void refuse_as_no_mesh() {
  std::vector<std::string> extensions;
  for (const Format& format : known_formats()) {
    if (format.holds == Holds::surface) extensions.emplace_back(format.extensions[0]);
  }
  fail("its format is unknown; meshes are read from {} and {} files",
       joined(std::span(extensions).first(extensions.size() - 1), ", "), extensions.back());
}

/// With its mark, or without one and starting with four letters.
bool is_wide_text(std::string_view bytes) {
  bool alternates = bytes.size() >= 8;
  for (std::size_t i = 0; alternates && i < 8; ++i) alternates = (bytes[i] == 0) == (i % 2 == (bytes[0] == 0 ? 0 : 1));
  return alternates || has_utf16_bom(bytes);
}

Content read_as(const Format& format, Source& source) {
  if (format.strictness == Strictness::mesh) refuse_wrong_content(source.view());
  if (format.strictness == Strictness::result && !format.starts(source.view())) {
    refuse_stubs(source.view());
    throw Unsupported(fmt::format("it does not start as {} does", format.name));
  }
  try {
    Content content = format.read(source);
    content.unread = source.unread();
    if (!has_extension(source.holder(), ".npz")) blank_times_of_writing(content.value);
    if (auto* model = model_in(content.value)) {
      model->format = format.extensions[0].substr(1);
      model->format_name = format.name;
      model->corner_data.rows = model->faces.corners.size();
    }
    return content;
  } catch (const Error& error) {
    if (format.strictness == Strictness::mesh && is_wide_text(source.view()))
      fail("the file is UTF-16 or UTF-32 text; save it as UTF-8");
    if (const auto* in_text = dynamic_cast<const TextError*>(&error))
      fail("line {}: {}", line_number(source.view(), in_text->position()), error.what());
    throw;
  }
}

/// What cannot be read as its format is lines in order. It is bytes if it is named as an array or as structured text,
/// where a date or the digits in a string are data.
Content read_or_leave(const Format& format, Source& source) {
  try {
    return read_as(format, source);
  } catch (const Error& error) {
    const Format& named = by_extension(source.path());
    const bool is_guess = format.decides == Signature::unless_mesh && named.strictness == Strictness::nothing;
    if (!is_guess && dynamic_cast<const Unsupported*>(&error) == nullptr) throw;
    const bool may_be_lines = format.strictness == Strictness::result && (!is_guess || named.is_plain_text);
    Content content = may_be_lines ? other_format(true).read(source) : Content{"", {}, Opaque{}};
    const bool is_wide = format.strictness == Strictness::nothing && is_wide_text(source.view());
    content.notes.push_back(fmt::format("not read as {}: {}", format.name,
                                        is_wide ? "it is UTF-16 or UTF-32 text; save it as UTF-8" : error.what()));
    return content;
  }
}

bool is_left_to_converters(const fs::path& path) {
  constexpr std::array kOfText{".usd", ".usda", ".fbx", ".dxf", ".dae", ".igs", ".iges"};
  return std::ranges::any_of(kOfText, [&](const char* extension) { return has_extension(path, extension); });
}

}  // namespace

bool has_extension(const fs::path& path, std::string_view extension) { return plain_name(path).ends_with(extension); }

Strictness strictness_of(const fs::path& path) { return by_extension(path).strictness; }

bool may_hold_surface(const fs::path& path) { return by_extension(path).holds == Holds::surface; }

Source open_file(const fs::path& path, Reading reading, ObjReader obj_reader) {
  return unpacked({Bytes(path), path, reading, obj_reader});
}

bool is_plain_text(const fs::path& path) { return by_extension(path).is_plain_text; }

bool has_side_files(const fs::path& path) { return by_extension(path).references != nullptr; }

bool needs_side_files(const fs::path& path) { return by_extension(path).references == gltf_references; }

std::vector<Reference> references_in(const Source& source) {
  const Format& format = recognise(source, strictness_of(source.path()) == Strictness::mesh);
  const bool is_other = format.strictness == Strictness::result && !format.starts(source.view());
  return format.references == nullptr || is_other ? std::vector<Reference>{} : format.references(source);
}

bool may_be_named(const Source& source, const fs::path& name) {
  const Format& named = by_extension(name);
  return (named.starts != nullptr && named.starts(source.view())) ||
         &recognise(source, named.strictness == Strictness::mesh) == &other_format(false);
}

bool is_read_alone(const Source& source) {
  const Format& format = recognise(source, false);
  return format.references == hdf5_references || format.references == xml_index_references;
}

Content read(Source source, const Source* partner) {
  const Source& other = partner != nullptr ? *partner : source;
  const bool mesh_expected = std::max(strictness_of(source.path()), strictness_of(other.path())) == Strictness::mesh;
  const Format* format = &recognise(source, mesh_expected);
  if (const Format& theirs = recognise(other, false); !mesh_expected && format->strictness == Strictness::nothing &&
                                                      format->holds == Holds::other &&
                                                      theirs.strictness == Strictness::data) {
    format = &theirs;
  }
  if (mesh_expected && format->holds == Holds::other && format->strictness != Strictness::data) {
    refuse_wrong_content(source.view());
    refuse_as_no_mesh();
  }
  Content content = read_or_leave(*format, source);
  if (format->references != nullptr && format->references != gltf_references) add_side_files(source, other, content);
  content.name = source.path();
  content.bytes = source.bytes();
  content.read_as = description_of(content.value);
  if (std::holds_alternative<Opaque>(content.value) || is_left_to_converters(source.path())) {
    const fs::path& path = source.path();
    const std::string glob = path.has_extension() ? "*" + path.extension().string() : path.filename().string();
    content.notes.push_back(fmt::format(
        "to compare what the format's own tool makes of it, add --convert '{}=TOOL {{in}} {{out}}'", printable(glob)));
  }
  return content;
}

Model read_model(Source source) {
  const Format& format = recognise(source, true);
  if (format.strictness == Strictness::data && format.starts(source.view()))
    fail("it is an array, not a mesh; give it to 'ordito scatter --values'");
  if (format.holds != Holds::surface) {
    refuse_wrong_content(source.view());
    if (format.strictness == Strictness::result)
      fail("it has no faces: it is {}, which holds {}", format.name, format.compared_as);
    refuse_as_no_mesh();
  }
  return std::move(*model_in(read_as(format, source).value));
}

}  // namespace ordito::formats
