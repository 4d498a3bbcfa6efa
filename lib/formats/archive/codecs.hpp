// Blocks that are compressed or encoded inside a file.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ordito::formats {

enum class Codec { zlib, lz4, lzma, lzf };

/// Gives how much of `room` the block filled. Throws if it is damaged, or holds more.
std::size_t decompress_up_to(Codec codec, std::string_view block, std::span<char> room);
/// Throws unless the block fills `room` exactly.
void decompress(Codec codec, std::string_view block, std::span<char> room);

/// White space is skipped, and several padded texts may follow each other. `what` names the text in an error.
[[nodiscard]] std::string from_base64(std::string_view text, const char* what);

}  // namespace ordito::formats
