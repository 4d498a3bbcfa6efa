// What was made of each kernel, kept between runs in a file of its own. A file appears whole, and has a checksum, so
// any number of programs may use the cache at once, and may be killed.
#pragma once

#include <optional>
#include <string>

namespace ordito::atomics {

[[nodiscard]] std::string digest_of(std::string_view bytes);

/// The key stands for all that the contents depend on but this library.
[[nodiscard]] std::optional<std::string> read_cached(const std::string& key);
/// A cache that cannot be written only costs time.
void write_cached(const std::string& key, const std::string& contents);

}  // namespace ordito::atomics
