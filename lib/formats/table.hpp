// From a file to what it holds. table.cpp has a row for each format.
#pragma once

#include "data/content.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

/// What a file's name promises, from the least to the most.
enum class Promise { nothing, data, mesh };

/// By the extension, gzipped or not.
[[nodiscard]] Promise promise_of(const fs::path& path);
[[nodiscard]] bool has_extension(const fs::path& path, std::string_view extension);

/// A file's contents, unpacked if they are gzipped. Errors do not name the file.
[[nodiscard]] Bytes unpacked(const Bytes& bytes);

/// Whether the name is one of text that is read as lines, and not as a mesh, a tree or cells.
[[nodiscard]] bool is_plain_text(const fs::path& path);

[[nodiscard]] bool has_side_files(const fs::path& path);
[[nodiscard]] SideFiles side_files(const Source& source);
/// Errors name the file.
[[nodiscard]] SideFiles side_files(const fs::path& path);

/// A digest of a file's bytes, and of its side files if it has any. Errors name the file.
[[nodiscard]] std::string content_digest(const fs::path& path);

/// Reads a file as its name and first bytes say. If they say nothing, it is expected to be what `partner`, the file
/// that it will be compared with, is. Errors do not name the file.
[[nodiscard]] Content read(Source source, const Source* partner = nullptr);

/// Refuses anything but a mesh. Errors do not name the file.
[[nodiscard]] Model read_model(Source source);

}  // namespace ordito::formats
