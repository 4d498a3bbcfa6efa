// Bytes against bytes. Files of any size pass through a little memory.
#pragma once

#include "base/files.hpp"
#include "compare/comparison.hpp"

namespace ordito::compare {

[[nodiscard]] bool same_bytes(const Bytes& a, const Bytes& b);

[[nodiscard]] Comparison compare_bytes(const Bytes& a, const Bytes& b);

/// The first line that differs, shown from both, or else the first byte.
[[nodiscard]] std::string first_difference(const Bytes& a, const Bytes& b);

}  // namespace ordito::compare
