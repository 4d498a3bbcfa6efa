#pragma once

#include "formats/spool.hpp"

namespace ordito::formats {

[[nodiscard]] inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b\x08"); }

/// Unpacks all the members of a gzip stream. One that is past the limits is refused.
[[nodiscard]] Bytes gunzip(const Bytes& packed, Allowance& allowance);

}  // namespace ordito::formats
