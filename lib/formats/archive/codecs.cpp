#include "formats/archive/codecs.hpp"

#include <libdeflate.h>
#include <lz4.h>
#include <lzma.h>
#include <yaml-cpp/binary.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <optional>

#include "base/digest.hpp"
#include "base/error.hpp"

extern "C" {
#include <lzf.h>
}

namespace ordito::formats {
namespace {

std::optional<std::size_t> decode(Codec codec, std::string_view block, std::span<char> room) {
  std::size_t size = 0;
  if (codec == Codec::zlib) {
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decoder(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!decoder) throw std::bad_alloc();
    const auto status =
        libdeflate_zlib_decompress(decoder.get(), block.data(), block.size(), room.data(), room.size(), &size);
    return status == LIBDEFLATE_SUCCESS ? std::optional(size) : std::nullopt;
  }
  if (codec == Codec::lzma) {
    std::uint64_t memory = std::uint64_t{1} << 28;
    std::size_t consumed = 0;
    const lzma_ret status =
        lzma_stream_buffer_decode(&memory, 0, nullptr, reinterpret_cast<const std::uint8_t*>(block.data()), &consumed,
                                  block.size(), reinterpret_cast<std::uint8_t*>(room.data()), &size, room.size());
    return status == LZMA_OK ? std::optional(size) : std::nullopt;
  }
  if (block.empty() || block.size() > INT_MAX || room.size() > INT_MAX) return std::nullopt;
  const auto packed = static_cast<int>(block.size());
  const auto most = static_cast<int>(room.size());
  const int filled = codec == Codec::lz4 ? LZ4_decompress_safe(block.data(), room.data(), packed, most)
                                         : static_cast<int>(lzf_decompress(block.data(), packed, room.data(), most));
  return filled > 0 ? std::optional<std::size_t>(filled) : std::nullopt;
}

}  // namespace

std::size_t decompress_up_to(Codec codec, std::string_view block, std::span<char> room) {
  const std::optional<std::size_t> size = room.empty() ? 0 : decode(codec, block, room);
  if (!size) fail("a compressed block is damaged, or holds more than the {} bytes that it declares", room.size());
  return *size;
}

void decompress(Codec codec, std::string_view block, std::span<char> room) {
  if (const std::size_t size = decompress_up_to(codec, block, room); size != room.size())
    fail("a compressed block holds {} bytes, and declares {}", size, room.size());
}

std::string from_base64(std::string_view text, const char* what) {
  std::string letters(text);
  std::erase_if(letters, [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; });
  letters.append((4 - letters.size() % 4) % 4, '=');
  const bool ascii = std::none_of(letters.begin(), letters.end(), [](char c) { return (c & 0x80) != 0; });
  const std::vector<unsigned char> bytes = ascii ? YAML::DecodeBase64(letters) : std::vector<unsigned char>{};
  if (bytes.empty() && !letters.empty()) fail("{} is not valid base64", what);
  return std::string(bytes_of(bytes));
}

}  // namespace ordito::formats
