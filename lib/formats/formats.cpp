#include "formats/formats.hpp"

#include <ostream>

#include "base/digest.hpp"
#include "formats/gzip.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"
#include "geometry/triangulate.hpp"

namespace ordito::io {
namespace {

struct Format {
  std::string_view extension;
  std::string_view signature;  ///< Decides when the extension does not.
  bool signature_is_certain;   ///< Then it decides against the extension too.
  Model (*read)(Source&);
};

constexpr std::array kFormats{
    Format{".obj", "", false, read_obj},      Format{".ply", "ply", true, read_ply},
    Format{".stl", "solid", false, read_stl}, Format{".off", "OFF", false, read_off},
    Format{".gltf", "", false, read_gltf},    Format{".glb", "glTF\x02", true, read_gltf},
};

const Format* format_by_extension(const fs::path& path) {
  for (const Format& format : kFormats) {
    if (has_extension(path, format.extension)) return &format;
  }
  return nullptr;
}

bool is_gltf(const fs::path& path) { return has_extension(path, ".gltf") || has_extension(path, ".glb"); }

const Format& choose_format(const fs::path& path, std::string_view bytes) {
  const Format* named = format_by_extension(path);
  const std::string_view first = Scanner(without_bom(bytes.substr(0, 16))).word();
  for (const Format& format : kFormats) {
    // A binary STL's header is free text, so there a signature proves nothing.
    const bool may_decide = named == nullptr || (format.signature_is_certain && named->extension != ".stl");
    if (may_decide && !format.signature.empty() && first.starts_with(format.signature)) return format;
  }
  if (is_npy(bytes)) fail("it is an array, not a mesh; give it to 'ordito scatter --values'");
  if (named == nullptr)
    fail("its format is unknown; meshes are read from .obj, .ply, .stl, .off, .gltf and .glb files");
  return *named;
}

/// Files that stand where a mesh or an array should, and the true reason for each.
void refuse_impostors(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (trimmed(without_bom(bytes)).empty()) fail("the file is empty but for white space");
  const std::string start = lower_case(trimmed(without_bom(bytes.substr(0, 1024))));
  if (start.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer, not the file itself; run 'git lfs pull'");
  if (start.starts_with("<") &&
      (start.find("<html") != std::string::npos || start.find("<!doctype html") != std::string::npos ||
       start.find("<head") != std::string::npos || start.starts_with("<?xml"))) {
    fail("it is a web page (HTML or XML), not a mesh; download the raw file");
  }
  if (bytes.starts_with("PK\x03\x04")) fail("it is a zip archive; unpack it first");
}

/// Asked only of a file that could not be read, because a binary STL may have UTF-16 in its header.
bool is_wide_text(std::string_view bytes) {
  if (has_utf16_bom(bytes)) return true;
  if (bytes.size() < 8) return false;
  const auto zeros_from = [&](std::size_t i) {
    return bytes[i] == 0 && bytes[i + 2] == 0 && bytes[i + 4] == 0 && bytes[i + 6] == 0;
  };
  return zeros_from(0) != zeros_from(1);
}

Model read_as(const Format& format, Source& source, ObjReader obj_reader) {
  try {
    const bool tiny = format.extension == ".obj" && obj_reader == ObjReader::tinyobjloader;
    return tiny ? read_obj_with_tinyobjloader(source) : format.read(source);
  } catch (const Error& error) {
    if (is_wide_text(source.view())) fail("the file is UTF-16 or UTF-32 text; save it as UTF-8");
    const auto* in_text = dynamic_cast<const TextError*>(&error);
    if (in_text == nullptr) throw;
    fail("line {}: {}", line_number(source.view(), in_text->position()), error.what());
  }
}

}  // namespace

bool has_extension(const fs::path& path, std::string_view extension) {
  const std::string name = lower_case(path.filename().string());
  return name.ends_with(extension) || name.ends_with(std::string(extension) + ".gz");
}

bool has_mesh_extension(const fs::path& path) { return format_by_extension(path) != nullptr; }

Bytes unpacked(const Bytes& bytes) { return is_gzip(bytes.view()) ? Bytes::owning(gunzip(bytes.view())) : bytes; }

std::string side_files_digest(const Bytes& contents, const fs::path& path) {
  if (!is_gltf(path) || contents.view().find("\"uri\"") == std::string_view::npos) return "";
  return gltf_side_files_digest(Source(contents, path, Reading::geometry));
}

std::string content_digest(const fs::path& path) {
  return file_digest(path) +
         (is_gltf(path) ? at_place(path, [&] { return side_files_digest(unpacked(Bytes(path)), path); }) : "");
}

Model parse_model(const Bytes& contents, const fs::path& path, Reading reading, ObjReader obj_reader) {
  refuse_impostors(contents.view());
  const Format& format = choose_format(path, contents.view());
  Source source(contents, path, reading);
  Model model = read_as(format, source, obj_reader);
  model.format = format.extension.substr(1);
  model.corner_data.rows = model.faces.corners.size();
  return model;
}

LoadedMesh to_mesh(Model model) {
  if (model.faces.size() == 0) {
    if (model.positions.empty()) fail("it has no faces and no vertices");
    fail("it has no faces: it is a point cloud or lines, with {}{}",
         counted(model.positions.size() / 3, "vertex", "vertices"),
         model.warnings.empty() ? "" : "; " + model.warnings.front());
  }
  std::vector<std::int32_t> faces = triangulate(std::move(model.faces), model.positions);
  return {{std::move(model.positions), std::move(faces)}, model.format, model.rounding, std::move(model.warnings)};
}

LoadedMesh load_mesh(const fs::path& path, ObjReader obj_reader) {
  return at_place(path, [&] {
    Model model = parse_model(unpacked(Bytes(path)), path, Reading::geometry, obj_reader);
    return to_mesh(std::move(model));
  });
}

NpyFile load_npy(const fs::path& path) {
  return at_place(path, [&] {
    Bytes bytes = unpacked(Bytes(path));
    refuse_impostors(bytes.view());
    return NpyFile(std::move(bytes));
  });
}

void write_points_ply(std::ostream& out, std::span<const float> points, std::span<const std::int32_t> faces) {
  out << "ply\nformat binary_little_endian 1.0\nelement vertex " << faces.size()
      << "\nproperty float x\nproperty float y\nproperty float z\nproperty int face\nend_header\n";
  for (std::size_t i = 0; i < faces.size(); ++i)
    out << bytes_of(points.subspan(3 * i, 3)) << bytes_of(faces.subspan(i, 1));
}

}  // namespace ordito::io
