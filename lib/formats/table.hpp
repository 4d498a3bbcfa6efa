// From a file to what it holds, by the table of formats.
#pragma once

#include "formats/format.hpp"
#include "formats/side_files.hpp"

namespace ordito::formats {

/// By the extension, compressed or not.
[[nodiscard]] Strictness strictness_of(const fs::path& path);
[[nodiscard]] bool has_extension(const fs::path& path, std::string_view extension);

/// Whether the name is that of a mesh, or of a format that may hold a surface.
[[nodiscard]] bool may_hold_surface(const fs::path& path);

/// A file on the disk, unpacked if it is compressed. Errors do not name it.
[[nodiscard]] Source open_file(const fs::path& path, Reading reading, ObjReader obj_reader = ObjReader::ordito);

/// Whether the name is one of text that is read as lines, and not as a mesh, a tree or cells.
[[nodiscard]] bool is_plain_text(const fs::path& path);

/// Whether the name is that of a format which may refer to other files,
[[nodiscard]] bool has_side_files(const fs::path& path);
/// and whether not even its geometry can be read without them.
[[nodiscard]] bool needs_side_files(const fs::path& path);
[[nodiscard]] std::vector<Reference> references_in(const Source& source);

/// For a file without an extension: whether its first bytes leave it free to be what a file of that name is.
[[nodiscard]] bool may_be_named(const Source& source, const fs::path& name);

/// Whether no other thread may be at work while it is read.
[[nodiscard]] bool is_read_alone(const Source& source);

/// Reads a file as its name and first bytes say. If they say nothing, it is expected to be what `partner`, the file
/// that it will be compared with, is. Errors do not name the file.
[[nodiscard]] Content read(Source source, const Source* partner = nullptr);

/// Refuses anything but a mesh; with Unsupported if the file is sound. Errors do not name it.
[[nodiscard]] Model read_model(Source source);

}  // namespace ordito::formats
