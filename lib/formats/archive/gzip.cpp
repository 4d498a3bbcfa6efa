#include "formats/archive/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <vector>

#include "base/error.hpp"

namespace ordito::formats {
namespace {

constexpr std::size_t kMebibyte = std::size_t{1} << 20;
constexpr std::size_t kLargest = 65536 * kMebibyte;
/// Meshes pack by 3 to 20 times. Past kFreeSize, a stream that has grown by more than kMostGrowth is a bomb.
constexpr std::size_t kFreeSize = 256 * kMebibyte;
constexpr std::size_t kMostGrowth = 100;

}  // namespace

Bytes gunzip(const Bytes& packed, Allowance& allowance) {
  Spool spool(allowance);
  const std::string_view bytes = packed.view();
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end_stream(&stream, inflateEnd);
  std::vector<char> buffer(kMebibyte / 4);
  std::size_t size = 0;
  for (std::string_view rest = bytes;;) {
    const auto offered = static_cast<uInt>(std::min(rest.size(), kMebibyte));
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = static_cast<uInt>(buffer.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) fail("the gzip stream is truncated");
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("the gzip stream is damaged: {}", stream.msg != nullptr ? stream.msg : zError(status));
    }
    packed.release(rest.substr(0, offered - stream.avail_in));
    rest.remove_prefix(offered - stream.avail_in);
    spool.append({buffer.data(), buffer.size() - stream.avail_out});
    size += buffer.size() - stream.avail_out;
    if (size > kLargest) fail("the gzip stream is past the limit of 64 GiB");
    if (size > kFreeSize && size / kMostGrowth > bytes.size() - rest.size()) {
      fail(
          "the gzip stream is past the limit: it unpacks to over 256 MiB and over 100 times its size; unpack it first");
    }
    if (status != Z_STREAM_END) continue;
    if (rest.find_first_not_of('\0') == std::string_view::npos) return spool.finish();
    inflateReset(&stream);
  }
}

}  // namespace ordito::formats
