// Zip and tar files, and compressed streams. Nothing is written to the disk under a name that a file gives.
#pragma once

#include "formats/source.hpp"

namespace ordito::formats {

[[nodiscard]] bool is_zip(std::string_view bytes);
[[nodiscard]] bool is_tar(std::string_view bytes);

/// The files of a zip or a tar. Times, owners, permissions, order and empty folders are left out. Zips that
/// lie end to end are each a member.
[[nodiscard]] Folder read_members(const Source& source);

/// "gzip", "xz", "bzip2", "zstd" or "lz4"; null for bytes that are not compressed so.
[[nodiscard]] const char* compression_of(std::string_view bytes);

/// The file, unpacked if it is compressed. Errors do not name it.
[[nodiscard]] Source unpacked(const Source& source);

}  // namespace ordito::formats
