// What libarchive does not tell of a zip: where it and its members lie, and their checksums.
#pragma once

#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace ordito::formats {

/// The zips that lie end to end in a file, as in a shard of a distributed checkpoint.
[[nodiscard]] std::vector<std::string_view> zips_in(std::string_view bytes);

struct ZipDirectory {
  std::vector<std::uint32_t> checksums;  ///< In the order in which the members lie.
  std::vector<std::string_view> used;
};

/// For one of those.
[[nodiscard]] ZipDirectory read_zip_directory(std::string_view zip);

[[nodiscard]] std::uint32_t checksum_of(const Bytes& bytes);

}  // namespace ordito::formats
